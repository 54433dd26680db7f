package ir

import (
	"math"

	"github.com/memplan/memplan/graph"
)

// StateIndex gives the member of its computation's one parameter that in reads, or -1.
func StateIndex(in *graph.Instr) int {
	if in.Op == graph.OpGetTupleElement && in.Operands[0].Op == graph.OpParameter {
		return in.Index
	}
	return -1
}

// IsInvariant reports whether a loop, whose body ends in a tuple, passes a member of its state on unchanged.
func IsInvariant(loop *graph.Instr, member int) bool {
	return member >= 0 && StateIndex(loop.Calls[1].Root.Operands[member]) == member
}

// TripCount gives how many times a loop runs, if it counts up by a constant from one constant to another.
func TripCount(loop *graph.Instr) (trips int64, known bool) {
	initial, test, next := loop.Operands[0], loop.Calls[0].Root, loop.Calls[1].Root
	isLessThan := test.Op == graph.OpCompare && test.Attrs.Kind == "LT"
	if initial.Op != graph.OpTuple || next.Op != graph.OpTuple || !isLessThan {
		return 0, false
	}
	i := StateIndex(test.Operands[0])
	if i < 0 || next.Operands[i].Op != graph.OpAdd || StateIndex(next.Operands[i].Operands[0]) != i {
		return 0, false
	}
	from, knownFrom := Splat(initial.Operands[i])
	to, knownTo := Splat(test.Operands[1])
	step, knownStep := Splat(next.Operands[i].Operands[1])
	count := math.Ceil((to - from) / step)
	if !knownFrom || !knownTo || !knownStep || !(step > 0 && count < 1<<53) {
		return 0, false
	}
	return int64(max(count, 0)), true
}

// Inline adds a copy of a computation's instructions, and returns the copy of its root.
func (b *Builder) Inline(c *graph.Computation, args ...*graph.Instr) *graph.Instr {
	copies := make([]*graph.Instr, len(c.Instrs))
	for id, in := range c.Instrs {
		if in.Op == graph.OpParameter {
			copies[id] = args[in.Index]
			continue
		}
		operands := make([]*graph.Instr, len(in.Operands))
		for i, o := range in.Operands {
			operands[i] = copies[o.ID]
		}
		own := like(in, in.Shape, operands)
		own.Sharding = in.Sharding
		copies[id] = b.Add(own)
	}
	return copies[c.Root.ID]
}

// StateUpdate gives the dynamic-update-slice by which a loop's body writes a member of its state in place, or nil.
func StateUpdate(body *graph.Computation, member int) *graph.Instr {
	if next := body.Root.Operands[member]; next.Op == graph.OpDynamicUpdateSlice && StateIndex(next.Operands[0]) == member {
		return next
	}
	return nil
}
