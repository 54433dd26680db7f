package tpu

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
	"github.com/memplan/memplan/internal/xla/pass/simplify"
)

// shareStacks spares a scan the second of two stacks, where one will do.
func shareStacks(p *graph.Program, algebra simplify.Options) {
	if unifyAccumulators(p) {
		simplify.Run(p, algebra) // which drops the inputs that are no longer read
	}
	forwardRestacked(p)
}

// forwardRestacked finds the loops that only put a stack together again from its own slices, as a scan does that
// returns its weights, and has the ops after them read the original. The compiler leaves the second stack in the loop.
func forwardRestacked(p *graph.Program) {
	for _, c := range ir.Bodies(p) {
		if !ir.Has(c, graph.OpWhile) {
			continue
		}
		ir.Rewrite(c, func(_ *ir.Builder, in *graph.Instr) *graph.Instr {
			if in.Op != graph.OpGetTupleElement || in.Operands[0].Op != graph.OpWhile {
				return nil
			}
			return restackedFrom(in.Operands[0], in.Index)
		})
	}
}

// restackedFrom gives the array of which a member of a loop's state ends as a copy, or nil.
func restackedFrom(loop *graph.Instr, member int) *graph.Instr {
	update := stackWriter(loop, member)
	if update == nil {
		return nil
	}
	slice := update.Operands[1]
	for slice.Op == graph.OpReshape {
		slice = slice.Operands[0]
	}
	if slice.Op != graph.OpDynamicSlice || !slices.Equal(slice.Operands[1:], update.Operands[2:]) {
		return nil
	}
	source := ir.StateIndex(slice.Operands[0])
	if !ir.IsInvariant(loop, source) || !slice.Operands[0].Shape.Matches(update.Shape) {
		return nil
	}
	return loop.Operands[0].Operands[source]
}

// stackWriter gives the update by which a loop fills all of a member of its state, a slice on each trip, or nil.
func stackWriter(loop *graph.Instr, member int) *graph.Instr {
	trips, known := ir.TripCount(loop)
	if !known {
		return nil
	}
	update := ir.StateUpdate(loop.Calls[1], member)
	if update == nil || update.Operands[1].Shape.Elements()*trips != update.Shape.Elements() {
		return nil
	}
	return update
}

// unifyAccumulators finds a scan that reads a stack from the loop around it, and fills the stack that takes its place,
// as a decoding step does with its cache. It then writes over the first: xla/service/scan_loop_accumulator_input_unification.cc.
func unifyAccumulators(p *graph.Program) (changed bool) {
	for _, c := range ir.Bodies(p) {
		for _, outer := range c.Instrs {
			if outer.Op != graph.OpWhile || outer.Calls[1].Root.Op != graph.OpTuple || !ir.Has(outer.Calls[1], graph.OpWhile) {
				continue
			}
			users := ir.Users(outer.Calls[1])
			for i, next := range outer.Calls[1].Root.Operands {
				if next.Op != graph.OpGetTupleElement || next.Operands[0].Op != graph.OpWhile {
					continue
				}
				scan := next.Operands[0]
				isCarriedStack := func(x *graph.Instr) bool { return ir.StateIndex(x) == i && len(users[x.ID]) == 1 }
				changed = unify(scan, next.Index, slices.IndexFunc(scan.Operands[0].Operands, isCarriedStack)) || changed
			}
		}
	}
	return changed
}

// unify has a scan read its input from its accumulator, if it only takes a slice of the one and writes a slice of the other.
func unify(scan *graph.Instr, accumulator, input int) bool {
	update := stackWriter(scan, accumulator)
	if update == nil || !ir.IsInvariant(scan, input) {
		return false
	}
	body, initial := scan.Calls[1], scan.Operands[0].Operands
	users := ir.Users(body)
	readers := users[body.Root.Operands[input].ID]
	isOnlySliced := len(readers) == 2 && readers[0].Op == graph.OpDynamicSlice && readers[0].Shape.Matches(update.Operands[1].Shape)
	if !isOnlySliced || len(users[update.Operands[0].ID]) != 1 || ir.StateIndex(initial[accumulator]) >= 0 {
		return false
	}
	readers[0].Operands[0], initial[accumulator] = update.Operands[0], initial[input]
	ir.Sort(body)
	return true
}
