// Package simplify does what XLA's simplification loop does before layouts are chosen.
//
// Most of XLA's several hundred rules change only arithmetic, and are left out. Those here change what is
// stored: they merge equal instructions, drop identities and unused loop state, shrink an op to the size
// of what was broadcast into it, and move reshapes and transposes, which decides what fuses later.
// The rules are applied in sweeps until none is left, as in RunOptimizationPasses of gpu_compiler.cc.
package simplify

import (
	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
)

// mostSweeps bounds the work. XLA stops at 25, but its sweeps move a reshape by one op, and ours by a chain.
const mostSweeps = 8

// Options are what the back ends choose differently.
type Options struct {
	// TrimsNests drops state that only passes between a loop and one inside it, as HloModuleDCE does.
	TrimsNests bool
	// FlatDots says that every dot has been reshaped to a batch of plain matrix products, and must stay one.
	FlatDots bool
	// MergeDotBytes is the size up to which a dot is merged with another that shares an operand, or 0.
	MergeDotBytes int64
	// SinksFills moves the broadcast of a constant into a loop that only reads it, as is always done with constants.
	SinksFills bool
	// ShrinksReshapes splits a reduce or a broadcast in two, so that a reshape beside it is of the smaller array between.
	ShrinksReshapes bool
	// FlattensConcatenates joins the parts of a concatenate in place of its result, whatever else reads that.
	FlattensConcatenates bool
	// Predicates turns a conditional whose index is a converted predicate into one on the predicate.
	Predicates bool
}

// Run simplifies each computation, after those that it runs.
func Run(p *graph.Program, options Options) {
	s := &simplifier{options: options, sums: map[graph.Type]*graph.Computation{}}
	s.settle(p.Entry)
	for _, c := range ir.Bodies(p) {
		merged := s.options.MergeDotBytes > 0 && mergeDots(c, s.options.MergeDotBytes)
		if moved := ir.RewriteEagerly(c, s.late); merged || moved {
			s.sweep(c)
		}
	}
}

// Settle applies only the rules that run before a program is partitioned. Equal instructions stay apart,
// since they may yet be sharded differently.
func Settle(p *graph.Program, options Options) {
	(&simplifier{options: options, sums: map[graph.Type]*graph.Computation{}, keepEqual: true}).settle(p.Entry)
}

// Sweep applies the rules once to a computation that a later stage has added to.
func Sweep(c *graph.Computation, options Options) {
	(&simplifier{options: options, sums: map[graph.Type]*graph.Computation{}}).sweep(c)
}

// MergeEqual only drops repeated work, so it suits a computation that has its layouts.
func MergeEqual(c *graph.Computation) {
	var seen seen
	seen.reset(len(c.Instrs))
	ir.Rewrite(c, func(_ *ir.Builder, in *graph.Instr) *graph.Instr { return seen.equal(in) })
}

type simplifier struct {
	options Options
	seen    seen
	sums    map[graph.Type]*graph.Computation

	keepEqual bool
}

// settle simplifies a computation and its loops and branches until nothing changes.
func (s *simplifier) settle(c *graph.Computation) {
	s.sweep(c)
	trimControlFlow(c, s.options)
	for range mostSweeps {
		for _, in := range c.Instrs {
			if ir.RunsInSequence(in.Op) {
				for _, callee := range in.Calls {
					s.settle(callee)
				}
			}
		}
		if s.sweep(c); !trimControlFlow(c, s.options) {
			break
		}
	}
	for range mostSweeps {
		if !moveReshapes(c, s.options) {
			break
		}
		s.sweep(c)
	}
}

func (s *simplifier) sweep(c *graph.Computation) (changed bool) {
	s.seen.reset(len(c.Instrs))
	return ir.RewriteEagerly(c, s.rule)
}

func (s *simplifier) rule(b *ir.Builder, in *graph.Instr) *graph.Instr {
	if len(in.After) > 0 {
		return nil
	}
	if isPlain(in) {
		if simpler := s.simpler(b, in); simpler != nil {
			return simpler
		}
		if folded := fold(b, in); folded != nil {
			return folded
		}
	}
	if s.keepEqual && in.Op != graph.OpGetTupleElement {
		return nil
	}
	return s.seen.equal(in)
}

// isPlain reports whether an op may be rewritten freely: no layout binds it, and its sizes are static.
func isPlain(in *graph.Instr) bool { return in.Shape.Layout == nil && in.Shape.Dynamic == 0 }

func (s *simplifier) simpler(b *ir.Builder, in *graph.Instr) *graph.Instr {
	if in.Shape.IsArray() && in.Shape.Elements() == 0 && len(in.Operands) > 0 && !ir.HasSideEffect(in) {
		return b.Op(graph.OpConstant, in.Shape, &graph.Attrs{Literal: ir.Elided})
	}
	if in.Op.IsElementwise() {
		if simpler := arithmetic(b, in); simpler != nil {
			return simpler
		}
		return sinkBroadcasts(b, in)
	}
	switch in.Op {
	case graph.OpGetTupleElement:
		if tuple := in.Operands[0]; tuple.Op == graph.OpTuple {
			return tuple.Operands[in.Index]
		}
	case graph.OpBitcastConvert:
		if in.Shape.Matches(in.Operands[0].Shape) {
			return in.Operands[0]
		}
	case graph.OpIota:
		if len(in.Attrs.Dims) == 1 && in.Shape.Dims[in.Attrs.Dims[0]] == 1 {
			return b.Fill(in.Shape, 0)
		}
	case graph.OpBroadcast:
		return broadcast(b, in)
	case graph.OpReshape:
		return reshape(b, in, s.options)
	case graph.OpTranspose:
		return transpose(b, in)
	case graph.OpReverse:
		return reverse(b, in)
	case graph.OpSlice:
		return slice(b, in)
	case graph.OpConditional:
		if s.options.Predicates {
			return predicated(b, in)
		}
	case graph.OpConcatenate:
		if flat := flatParts(in); s.options.FlattensConcatenates && flat != nil {
			return b.Concatenate(in.Attrs.Dims[0], flat...)
		}
		return concatenate(b, in)
	case graph.OpPad:
		return pad(b, in)
	case graph.OpDynamicSlice:
		return dynamicSlice(b, in)
	case graph.OpDynamicUpdateSlice:
		return dynamicUpdate(b, in)
	case graph.OpGather:
		if ir.IsScalarBroadcast(in.Operands[0]) {
			return b.Broadcast(in.Operands[0].Operands[0], in.Shape.Dims)
		}
	case graph.OpReduce:
		return reduce(b, in, s.options)
	case graph.OpReduceWindow:
		return reduceWindow(b, in)
	case graph.OpDot:
		return s.dot(b, in)
	}
	return nil
}

// late holds the rules that XLA applies once, after the loop.
func (s *simplifier) late(b *ir.Builder, in *graph.Instr) *graph.Instr {
	switch {
	case !isPlain(in):
		return nil
	case in.Op == graph.OpDot:
		return foldIntoDot(b, in, s.options.FlatDots)
	case in.Op == graph.OpConvolution:
		return foldIntoConvolution(b, in)
	}
	return moveConvert(b, in)
}
