package xla

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
	"github.com/memplan/memplan/internal/ir/inline"
	"github.com/memplan/memplan/internal/ir/usage"
)

// IsOptimized reports whether a compiler has already fitted a program to its sizes. Older releases print such a
// program without its schedule, and it is then told by its fusions.
func IsOptimized(p *graph.Program) bool { return p.Scheduled || HasOp(p, graph.OpFusion) }

// HasOp reports whether the entry, a loop or a branch has the op.
func HasOp(p *graph.Program, op graph.Op) bool {
	return slices.ContainsFunc(ir.Bodies(p), func(c *graph.Computation) bool { return ir.Has(c, op) })
}

// stagesFor lists the stages that a program has yet to go through.
func (b *Backend) stagesFor(p *graph.Program) []Stage {
	switch {
	case p.Scheduled:
		return nil
	case IsOptimized(p):
		return slices.DeleteFunc(slices.Clone(b.Stages), func(s Stage) bool { return !s.OnFused })
	}
	return b.Stages
}

// privateCopy gives the program on which the first stage works.
func privateCopy(p *graph.Program, isInlined bool) (own *graph.Program, err error) {
	defer Guard("inline", &err)
	if isInlined && p.TensorFlow == nil || IsOptimized(p) {
		return inline.Clone(p)
	}
	if own, err = inline.Run(p); err == nil && p.TensorFlow != nil {
		dropControlInputs(own)
	}
	return own, err
}

// dropControlInputs frees the order of a program, as TensorFlow does before it hands one to XLA.
func dropControlInputs(p *graph.Program) {
	for _, c := range p.Computations() {
		for _, in := range c.Instrs {
			if in.After != nil { // a reducer is shared with the caller's program, and must not be written to
				in.After = nil
			}
		}
	}
}

// pending waits for a measurement that runs beside the main one.
type pending struct {
	doubt string
	wait  func() (*usage.Usage, error)
}

// compile runs the stages, and starts a measurement of each alternative that it passes.
func (b *Backend) compile(c *Compilation, stages []Stage) (alternatives []pending, err error) {
	for i, s := range stages {
		for _, a := range s.Alternatives {
			if c.query.Candidate || !a.Matters(c.Program) {
				continue
			}
			fork, err := inline.Clone(c.Program)
			if err != nil {
				return nil, err
			}
			instead := Stage{Name: s.Name, Run: a.Run}
			alternatives = append(alternatives, pending{a.Doubt, b.finishBeside(fork, append([]Stage{instead}, stages[i+1:]...))})
		}
		if err := s.guarded(c); err != nil {
			return nil, err
		}
		c.query.Show(s.Name, c.Program)
	}
	return alternatives, nil
}

func (s Stage) guarded(c *Compilation) (err error) {
	defer Guard(s.Name, &err)
	s.Run(c)
	return nil
}

// finishBeside takes a program through the remaining stages on another goroutine.
func (b *Backend) finishBeside(p *graph.Program, stages []Stage) func() (*usage.Usage, error) {
	var m measurement
	var err error
	done := make(chan struct{})
	go func() {
		defer close(done)
		c := &Compilation{Program: p, query: usage.Query{Candidate: true}}
		if _, err = b.compile(c, stages); err == nil {
			m, err = b.assign(p)
		}
	}()
	return func() (*usage.Usage, error) {
		<-done
		return m.Usage, err
	}
}
