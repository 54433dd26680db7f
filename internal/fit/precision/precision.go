// Package precision stores arrays in fewer bits. That changes the results, so it is only ever advice.
//
// Three kinds of array are commonly kept so: an optimizer's first moments, the gradients, and a server's cache. An array is
// stored in many places as it passes through loops and is updated. All of those take the narrow type, and the arithmetic
// around them keeps the wide one (retype.go).
package precision

import (
	"context"
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/fit"
	"github.com/memplan/memplan/internal/fit/loops"
	"github.com/memplan/memplan/internal/ir"
	"github.com/memplan/memplan/internal/ir/traits"
	"github.com/memplan/memplan/internal/whatif"
)

// float8 is the type of 8 bits that needs no scales beside it.
var float8 = graph.ParseType("f8e4m3fn")

// Rewrite narrows one kind of array after another, the most harmless first, until the program fits.
func Rewrite(ctx context.Context, t *fit.Task, offer func(fit.Change)) {
	isNarrow := func(than graph.Type) func(graph.Alias) bool {
		return func(a graph.Alias) bool { return t.Program.Entry.Params[a.Operand].Shape.Type.Bits() <= than.Bits() }
	}
	divides := underRoots(t.Program.Entry)
	moments := slices.DeleteFunc(slices.DeleteFunc(t.Donated(whatif.State), isNarrow(graph.BF16)), func(a graph.Alias) bool {
		return divides[traits.Unconstrained(t.Program.Entry.Root.Operands[a.Output[0]]).ID]
	})
	cache := slices.DeleteFunc(t.Donated(whatif.Cache), isNarrow(float8))
	if len(cache) > 0 && !t.HasWeights() { // with no model, what is kept between calls is a simulation's state, which needs all its bits
		cache = nil
	}

	var kept []narrowing
	peak := t.Before.Peak
	for _, n := range []narrowing{
		{Site: t.SiteOf(moments), what: firstMoments, to: graph.BF16, arguments: moments},
		{what: gradients, to: graph.BF16},
		{Site: t.SiteOf(cache), what: caches, to: float8, arguments: cache},
	} {
		if len(n.find(t.Program)) == 0 || ctx.Err() != nil {
			continue
		}
		tried := append(slices.Clone(kept), n)
		change := t.Try(func(p *graph.Program) bool {
			for _, n := range tried {
				retype(p, n.find(p), n.to)
			}
			return true
		})
		if change == nil || change.After.Peak > peak-peak/100 {
			continue
		}
		for _, n := range tried {
			change.Edits = append(change.Edits, n.edit())
		}
		kept, peak, change.Resized = tried, change.After.Peak, true
		if offer(*change); peak <= t.Budget {
			return
		}
	}
}

// underRoots marks, by ID, the values of which a square root is taken. Those are second moments, whose steps are too
// small for 16 bits to follow.
func underRoots(c *graph.Computation) []bool {
	marks := make([]bool, len(c.Instrs))
	for _, in := range slices.Backward(c.Instrs) {
		scales := in.Op == graph.OpDivide || in.Op == graph.OpConvert || in.Op == graph.OpAdd && ir.IsScalarBroadcast(in.Operands[1])
		if in.Op == graph.OpSqrt || in.Op == graph.OpRsqrt || marks[in.ID] && scales {
			marks[traits.Unconstrained(in.Operands[0]).ID] = true
		}
	}
	return marks
}

// A narrowing is a kind of array, and the type to give it.
type narrowing struct {
	fit.Site
	what      what
	to        graph.Type
	arguments []graph.Alias
}

// find lists some places in which a program stores those arrays. The gradients that wait are those that a backward loop stacks.
func (n narrowing) find(p *graph.Program) (stored []place) {
	for _, a := range n.arguments {
		stored = append(stored, place{p.Entry.Params[a.Operand], itself}, place{p.Entry.Root, a.Output[0]})
	}
	for _, in := range p.Entry.Instrs {
		if s := loops.StateOf(in); n.what == gradients && s != nil && ir.IsBackward(in) {
			for member, shape := range in.Shape.Elems {
				if shape.Type == graph.F32 && s.RowWrite(member) != nil {
					stored = append(stored, place{in, member})
				}
			}
		}
	}
	return stored
}
