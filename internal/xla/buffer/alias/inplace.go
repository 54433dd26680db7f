// Package alias holds XLA's rules for when a result lies in an operand's memory.
//
// Some ops must overwrite an operand ([InPlace]). Others may, if the operand is not needed again ([Sharing.MayShare]).
package alias

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir/traits"
)

// InPlace lists the outputs of an instruction that must overwrite an operand.
func InPlace(in *graph.Instr) []graph.Alias {
	if in.Op == graph.OpFusion {
		return calledInPlace(in)
	}
	if in.Op == graph.OpAsyncStart && len(in.Calls) == 1 { // its state is its operands, its result and a context
		return calledInPlace(in, 1)
	}
	if overwrites := traits.Of(in).Overwrites; overwrites != nil {
		if pairs := overwrites(in); pairs != nil {
			return pairs
		}
	}
	return in.Attrs.Aliases
}

// calledInPlace lists what the computation inside a fusion or an asynchronous op overwrites. Its result lies at the given path.
func calledInPlace(fusion *graph.Instr, at ...int) []graph.Alias {
	pairs := slices.Clip(fusion.Attrs.Aliases)
	try := func(output *graph.Instr, path ...int) {
		output, member := throughViews(output), -1
		if output.Op == graph.OpGetTupleElement {
			output, member = output.Operands[0], output.Index
		}
		for _, inner := range InPlace(output) {
			source := overwritten(output.Operands[inner.Operand])
			if source.Op != graph.OpParameter || member >= 0 && !slices.Equal(inner.Output, []int{member}) {
				continue
			}
			pair := graph.Alias{Output: slices.Concat(at, path), Operand: source.Index}
			if member < 0 {
				pair.Output = append(pair.Output, inner.Output...)
			}
			pairs = append(pairs, pair)
		}
	}
	root := fusion.Calls[0].Root
	if root.Op != graph.OpTuple {
		try(root)
		return pairs
	}
	for i, output := range root.Operands {
		try(output, i)
	}
	return pairs
}

// overwritten follows a chain of updates back to the array that the first of them overwrites.
func overwritten(in *graph.Instr) *graph.Instr {
	for in = throughViews(in); in.Op == graph.OpDynamicUpdateSlice; {
		in = throughViews(in.Operands[0])
	}
	return in
}

func throughViews(in *graph.Instr) *graph.Instr {
	for in.Op == graph.OpBitcast || in.Op == graph.OpReshape {
		in = in.Operands[0]
	}
	return in
}
