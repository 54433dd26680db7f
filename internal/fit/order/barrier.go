// Package order saves memory by doing the same work at another time or in another place.
//
// The compiler may put off an op that a loop does not wait for, and then holds its operands all through the loop. The
// logits are held so through the backward pass, for the sake of the last layer's gradient. A barrier makes the loop wait
// (barrier.go). And a scan that reads a cache row by row, and stacks the new rows, holds two caches where one would do (inplace.go).
package order

import (
	"context"
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/fit"
	"github.com/memplan/memplan/internal/fit/loops"
	"github.com/memplan/memplan/internal/ir"
	"github.com/memplan/memplan/internal/ir/source"
	"github.com/memplan/memplan/internal/ir/traits"
)

// RewriteBarrier has the loop around the peak wait for the gradients that it does not need. If other sums are put off too,
// such as the loss, it also offers to wait for all, which no edit gives.
func RewriteBarrier(_ context.Context, t *fit.Task, offer func(fit.Change)) {
	loop := loopAtPeak(t)
	if loop == nil {
		return
	}
	sums := independentSums(t.Program.Entry, loop)
	gradients := slices.DeleteFunc(slices.Clone(sums), func(in *graph.Instr) bool { return !ir.IsBackward(in) })
	peak := t.Before.Peak
	for i, waited := range slices.CompactFunc([][]*graph.Instr{gradients, sums}, slices.Equal) {
		change := t.Try(func(p *graph.Program) bool { return len(waited) > 0 && runFirst(p.Entry, loop, waited) })
		if change != nil && change.After.Peak < peak-peak/100 {
			largest := slices.MaxFunc(waited, func(a, b *graph.Instr) int { return int(largestOperand(a) - largestOperand(b)) })
			change.Edits = []fit.Edit{barrier{fit.SiteOf(largest.Origin), source.Brief(source.Line(loop.Origin)), len(waited)}}
			change.Free, peak = i > 0, change.After.Peak
			offer(*change)
		}
	}
}

// loopAtPeak gives the entry's loop in which the peak lies, or nil. A loop is the step after its body, and keeps its name.
func loopAtPeak(t *fit.Task) *graph.Instr {
	named := map[string]*graph.Instr{}
	for _, in := range t.Program.Entry.Instrs {
		if loops.StateOf(in) != nil {
			named[in.Name] = in
		}
	}
	for _, step := range t.Before.Steps[min(t.Before.PeakStep, len(t.Before.Steps)):] {
		if loop := named[step.Name]; loop != nil && step.Op == graph.OpWhile {
			return loop
		}
	}
	return nil
}

func largestOperand(in *graph.Instr) (elements int64) {
	for _, o := range in.Operands {
		elements = max(elements, o.Shape.Elements())
	}
	return elements
}

// independentSums lists the products and reductions that neither wait for a loop nor are needed by it, and that shrink an
// array which is made from the same work as the loop's input.
func independentSums(c *graph.Computation, loop *graph.Instr) (sums []*graph.Instr) {
	isBefore, isAfter, sharesWork := make([]bool, len(c.Instrs)), make([]bool, len(c.Instrs)), make([]bool, len(c.Instrs))
	for _, in := range ir.DepthFirst(len(c.Instrs), []*graph.Instr{loop}, nil) {
		isBefore[in.ID] = true
	}
	for _, in := range c.Instrs {
		class := traits.Of(in).Class
		isAfter[in.ID], sharesWork[in.ID] = in == loop, isBefore[in.ID] && class == traits.Kernel
		for _, o := range in.Operands {
			isAfter[in.ID], sharesWork[in.ID] = isAfter[in.ID] || isAfter[o.ID], sharesWork[in.ID] || sharesWork[o.ID]
		}
		shrinks := (class == traits.Kernel || class == traits.Reduction) && in.Shape.IsArray() && in.Shape.Elements() < largestOperand(in)
		if shrinks && sharesWork[in.ID] && !isBefore[in.ID] && !isAfter[in.ID] {
			sums = append(sums, in)
		}
	}
	return sums
}

// runFirst ties some results to a member of a loop's state with a barrier. The ops are known by their IDs in c.
func runFirst(c *graph.Computation, loop *graph.Instr, waited []*graph.Instr) bool {
	s := loops.StateOf(c.Instrs[loop.ID])
	start := s.Loop.Operands[0]
	member := slices.IndexFunc(ir.Count(0, len(s.Reads)), func(i int) bool {
		_, isFill := ir.Splat(s.Initial(i))
		return !isFill && !ir.IsInvariant(s.Loop, i) && s.Initial(i).Shape.Type.IsFloat()
	})
	if member < 0 {
		return false
	}
	// What one of them reads must not wait for the barrier, so only the last of a chain passes it.
	isRead := make([]bool, len(c.Instrs))
	passing := []*graph.Instr{s.Initial(member)}
	for _, in := range slices.Backward(waited) {
		if !isRead[in.ID] {
			passing = append(passing, c.Instrs[in.ID])
			for _, before := range ir.DepthFirst(len(c.Instrs), passing[len(passing)-1:], nil) {
				isRead[before.ID] = true
			}
		}
	}
	users, b := ir.Users(c), loops.In(c, s.Loop, graph.S32)
	tied := b.Op(graph.OpOptBarrier, ir.TupleShape(passing), nil, b.Tuple(passing))
	start.Operands[member] = b.Element(tied, 0, passing[0].Shape)
	for i, x := range passing[1:] {
		passed := b.Element(tied, i+1, x.Shape)
		for _, u := range users[x.ID] {
			for k, o := range u.Operands {
				if o == x {
					u.Operands[k] = passed
				}
			}
		}
	}
	ir.Sort(c)
	return true
}
