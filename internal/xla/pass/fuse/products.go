package fuse

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/device"
	"github.com/memplan/memplan/internal/ir"
	"github.com/memplan/memplan/internal/ir/traits"
)

// AroundProducts is the strategy of a TPU, where a dot or a convolution takes in the ops before and after it.
// Only the bytes that move count. What fuses is read from the compiler's dumps.
func AroundProducts(d *device.Device) Strategy { return aroundProducts{d, opsPerByte[d.Chip.Name]} }

type aroundProducts struct {
	*device.Device
	opsPerByte float64
}

// scratchBytes is the part of VMEM that a kernel works in.
const scratchBytes = 16 << 20

func (aroundProducts) limits() limits {
	return limits{sharedMemory: scratchBytes, padsToConcatenate: true, columnsFirst: true, largestFirst: true}
}

func (t aroundProducts) prepare(c *graph.Computation) {
	repeatFills(c)
	ir.Rewrite(c, windowMaximum)
	if nestsScores[t.Chip.Name] {
		ir.Rewrite(c, unnestScores)
	}
}

func (aroundProducts) launch(*node, *edge) launch { return launch{} }

func (aroundProducts) fuses(in *graph.Instr) bool {
	if isRowWindow(in) {
		return true
	}
	switch in.Op {
	case graph.OpBroadcast:
		return in.Attrs.Kind != storedBroadcast
	case graph.OpBitcast:
		return isFusible(in) && !isRepeat(in)
	case graph.OpGather, graph.OpScatter, graph.OpCopy, graph.OpReshape, graph.OpTranspose, graph.OpReduceWindow, graph.OpReverse:
		return false
	}
	return traits.IsProduct(in) || isFusible(in) && !stridesInTile(in)
}

// isRepeat reports whether a bitcast merges a broadcast's new dimension with an old one, as an upsampling does. A kernel's
// loops are those of one shape, so the compiler stores the broadcast.
func isRepeat(bitcast *graph.Instr) bool {
	x := bitcast.Operands[0]
	from, _ := ir.WithoutOnes(x.Shape.Dims)
	to, _ := ir.WithoutOnes(bitcast.Shape.Dims)
	return x.Op == graph.OpBroadcast && !ir.IsScalarBroadcast(x) && len(to) < len(from)
}

// stridesInTile reports whether a slice skips elements, or a pad spreads them, along one of the two minor-most dimensions.
func stridesInTile(in *graph.Instr) bool {
	if in.Op != graph.OpSlice && in.Op != graph.OpPad {
		return false
	}
	order := in.Shape.Order()
	return slices.ContainsFunc(order[:min(2, len(order))], func(dim int) bool {
		return in.Op == graph.OpSlice && in.Attrs.Slice[dim].Stride > 1 || in.Op == graph.OpPad && in.Attrs.Padding[dim].Interior > 0
	})
}

// readTime counts an operand once however often it is broadcast, since a kernel keeps its window of it on the chip.
func (t aroundProducts) readTime(_ launch, v *node, bytes float64) duration {
	return transfer(min(float64(v.bytes), bytes), t.Bandwidth)
}

// work counts vector operations. A division takes several, unless it is a reciprocal, and moving an element takes none.
func (aroundProducts) work(in *graph.Instr) float64 {
	elements := float64(firstArray(in.Shape).Elements())
	switch {
	case in.Op == graph.OpConvert:
		return 0
	case in.Op == graph.OpErf:
		return 42 * elements
	case in.Op == graph.OpDivide && !ir.IsScalarBroadcast(in.Operands[0]):
		return 8 * elements
	case in.Op == graph.OpLogistic:
		return 4 * elements
	case in.Op.IsElementwise(), in.Op == graph.OpIota, in.Op == graph.OpBroadcast && spreadsOverLanes(in):
		return elements
	}
	return 0
}

// spreadsOverLanes reports whether a broadcast must fill each register anew. A scalar or a row stays in one.
func spreadsOverLanes(in *graph.Instr) bool {
	return in.Operands[0].Shape.Elements() > 1 && !slices.Contains(in.Attrs.Dims, in.Shape.Order()[0])
}

// opsPerByte is how many vector operations the compiler will repeat to move one byte less. It is from a sweep that gave
// two products ever longer chains of additions to share, until the chain's result was stored.
var opsPerByte = map[string]float64{"v2": 3, "v3": 3, "v4": 3, "v5e": 10.5, "v5p": 4, "v6e": 5.7, "v7x": 3}

func (t aroundProducts) totalTime(_ launch, work float64, read duration, written float64) duration {
	return read + transfer(written+work/t.opsPerByte, t.Bandwidth)
}

func (aroundProducts) sameLoop(a, b tiling) bool {
	return slices.Equal(a.loopShape().Dims, b.loopShape().Dims)
}

// worth also copies a producer into some of its users when others need it stored.
func (t aroundProducts) worth(v *node) duration {
	const last, beforeLast = 1, 2
	const tieShare = 100 // a saving under a hundredth of the kernel's time comes from its small inputs
	saving := launchTime + v.alone.total + v.gain
	if v.packsMask() {
		saving += t.totalTime(launch{}, v.flops*float64(len(v.users)-1), 0, 0)
	}
	switch {
	case v.feedsOnlyBitcasts(), joinsMany(v.instr),
		v.marks&multiplies != 0 && len(v.users) > 1,
		v.reduced > 0 && (len(v.users) > 1 || v.users[0].paths&pastMove != 0), // a reduction is never repeated
		v.isBetterAsEpilogue():
		return never
	case v.marks&multiplies != 0: // its epilogue is what is left once the other ops have been copied into their users
		return last
	case v.refusals > 0:
		return v.gain
	case v.instr.Op == graph.OpCompare && v.readsOneArray(): // a mask is made again, though it is smaller than its source
		return max(beforeLast, saving)
	case v.productUsers() > 1 && !v.readsOneArray(): // if copies would move as many bytes, it is stored
		return saving - launchTime - v.alone.total/tieShare
	}
	return saving
}

// joinsMany reports whether a concatenate has too many parts to become a sum of pads. Each part is then written into one stored
// array. A sweep on a v5e, a v5p and a v6e found that from five parts on, along any dimension, and whether or not they end on a tile.
func joinsMany(in *graph.Instr) bool { return in.Op == graph.OpConcatenate && len(in.Operands) > 4 }

// packsMask reports whether a producer chooses by a mask that the compiler stores as the bits of a word, along a short
// dimension. The packing then stands between it and the product before it, and it is repeated whatever its arithmetic.
// In a sweep of an exact GELU on a v5e and a v6e, that was so with a dimension of 8 or 32, and not of 33 or 64.
func (v *node) packsMask() bool {
	const wordBits = 32
	return v.marks&selects != 0 && slices.ContainsFunc(v.instr.Shape.Dims, func(size int64) bool { return size > 1 && size <= wordBits })
}

// isBetterAsEpilogue reports whether a producer should be left for the product before it to take in.
// Copied into its users, it would have each of them read several arrays where one would do, or
// have products read in f32 what could be stored as bf16.
func (v *node) isBetterAsEpilogue() bool {
	if len(v.users) < 2 {
		return false
	}
	var read int64
	follows := false
	for _, e := range v.inputs {
		read += e.from.bytes
		follows = follows || e.from.marks&multiplies != 0 && len(e.from.users) == 1 && !e.refused
	}
	switch {
	case !follows:
		return false
	case v.instr.Op == graph.OpAdd && v.readsOneArray(): // a bias
		return true
	case read >= 2*v.bytes:
		return !slices.ContainsFunc(v.users, func(e *edge) bool { return e.to.reduced > 0 })
	}
	needsAllBits := func(e *edge) bool { return e.to.marks&multiplies == 0 || e.to.reduced > 0 }
	return v.instr.Shape.Type == graph.F32 && !slices.ContainsFunc(v.users, needsAllBits)
}

func (v *node) productUsers() (count int) {
	for _, e := range v.users {
		if e.to.marks&multiplies != 0 {
			count++
		}
	}
	return count
}

// readsOneArray reports whether at most one input has as many elements as the result.
func (v *node) readsOneArray() bool {
	large := 0
	for _, e := range v.inputs {
		if e.from.instr.Shape.Elements() >= v.instr.Shape.Elements() {
			large++
		}
	}
	return large <= 1
}
