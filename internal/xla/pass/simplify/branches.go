package simplify

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
)

// predicated makes a conditional go by the predicate that JAX converted to its index. The branch for true then comes first,
// and the order of the branches decides which of them copies what it passes through.
func predicated(b *ir.Builder, in *graph.Instr) *graph.Instr {
	index := in.Operands[0]
	if len(in.Calls) != 2 || index.Op != graph.OpConvert || index.Operands[0].Shape.Type != graph.Pred {
		return nil
	}
	made := b.Like(in, in.Shape, index.Operands[0], in.Operands[2], in.Operands[1])
	made.Calls = []*graph.Computation{in.Calls[1], in.Calls[0]}
	return made
}

// trimBranches follows ConditionalSimplifier.
func trimBranches(b *ir.Builder, in *graph.Instr, wanted []bool) *graph.Instr {
	selector := in.Operands[0]
	if value, known := ir.Splat(selector); known {
		taken := int(value)
		if selector.Shape.Type == graph.Pred {
			taken = 1 - taken
		}
		if taken < 0 || taken >= len(in.Calls) {
			taken = len(in.Calls) - 1
		}
		return b.Inline(in.Calls[taken], in.Operands[taken+1])
	}
	if selector.Shape.Type == graph.Pred && ir.All(in.Calls, isCheapBranch) {
		return selectBetween(b, in)
	}
	kept := chosen(wanted)
	operands, changed := slices.Clone(in.Operands), len(kept) < len(wanted)
	for i, branch := range in.Calls {
		keepResults(branch, kept)
		ir.Prune(branch)
		read := make([]bool, len(branch.Params[0].Shape.Elems))
		for _, inner := range branch.Instrs {
			if member := ir.StateIndex(inner); member >= 0 {
				read[member] = true
			}
		}
		if members := chosen(read); len(members) < len(read) {
			narrow(branch, members, nil)
			operands[i+1], changed = b.Tuple(ir.Pick(operands[i+1].Operands, members)...), true
		}
	}
	if !changed {
		return nil
	}
	unread := make([]*graph.Instr, len(wanted))
	for i, shape := range in.Shape.Elems {
		unread[i] = b.Op(graph.OpConstant, shape, &graph.Attrs{Literal: ir.Elided})
	}
	return widened(b, b.Like(in, graph.TupleOf(ir.Pick(in.Shape.Elems, kept)...), operands...), kept, unread)
}

// isCheapBranch reports whether XLA would rather run a branch always. One that only passes arrays through is quicker than a select.
func isCheapBranch(branch *graph.Computation) bool {
	works := false
	for _, in := range branch.Instrs {
		switch in.Op {
		case graph.OpParameter, graph.OpGetTupleElement, graph.OpTuple:
		case graph.OpConstant, graph.OpBroadcast, graph.OpConcatenate, graph.OpDynamicSlice, graph.OpReduce, graph.OpReshape, graph.OpPad,
			graph.OpSlice:
			works = true
		default:
			if works = true; !in.Op.IsElementwise() || ir.HasSideEffect(in) {
				return false
			}
		}
	}
	return works && ir.All(branch.Root.Shape.Elems, (*graph.Shape).IsArray)
}

// selectBetween runs both branches, and chooses between their results.
func selectBetween(b *ir.Builder, in *graph.Instr) *graph.Instr {
	onTrue, onFalse := b.Inline(in.Calls[0], in.Operands[1]), b.Inline(in.Calls[1], in.Operands[2])
	results := make([]*graph.Instr, len(in.Shape.Elems))
	for i, shape := range in.Shape.Elems {
		results[i] = b.Op(graph.OpSelect, shape, nil, b.Broadcast(in.Operands[0], shape.Dims), b.Member(onTrue, i), b.Member(onFalse, i))
	}
	return b.Tuple(results...)
}
