package matmul

import (
	"slices"

	"github.com/memplan/memplan/gpu"
	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/base/arith"
	"github.com/memplan/memplan/internal/ir"
)

// splitProducts is SplitkRewriter.
func splitProducts(c *graph.Computation, card *gpu.Card, release Release) {
	ir.Rewrite(c, func(b *ir.Builder, in *graph.Instr) *graph.Instr {
		if !isProduct(in) {
			return nil
		}
		if parts := chooseParts(in, card, release); parts > 1 {
			return split(b, in, parts)
		}
		return nil
	})
}

func accumulator(t graph.Type) graph.Type {
	if t.IsFloat() && t.Bits() < 32 {
		return graph.F32
	}
	return t
}

// storedBits is the width in which an operand is read, before any conversion.
func storedBits(in *graph.Instr) int64 {
	for in.Op.IsElementwise() && len(in.Operands) == 1 {
		in = in.Operands[0]
	}
	return int64(in.Shape.Type.Bits())
}

// chooseParts weighs idle cores against the bytes of the partial sums. The newest release counts operands that must be padded
// among those. That gives each release's choice for all of 160 random products on an H100.
func chooseParts(dot *graph.Instr, card *gpu.Card, release Release) int64 {
	const tile, operation, most = 128, 100, 2048
	if len(dot.Attrs.Dot.Contracting[0]) != 1 || dot.Operands[0].Shape.Type == graph.S32 {
		return 1
	}
	s, w := sizeOf(dot), splitWeightsOf(card)
	tileArea := float64(min(s.m, tile) * min(s.n, tile))
	tiles := float64(s.b) * float64(arith.CeilDiv(s.m, tile)*arith.CeilDiv(s.n, tile))
	slots := float64(card.Cores) * tile * tile / tileArea
	read := float64(s.b) * float64(s.k) * float64(s.m*storedBits(dot.Operands[0])+s.n*storedBits(dot.Operands[1])) / 8
	elements := float64(dot.Shape.Elements())
	result, partial := elements*float64(dot.Shape.Type.Bits())/8, elements*float64(accumulator(dot.Shape.Type).Bits())/8
	cost := func(parts int64) float64 {
		n := float64(parts)
		compute := 2 * tileArea * float64(arith.CeilDiv(s.k, parts)) * max(1, tiles*n/slots) * operation
		if parts == 1 {
			return max(compute, (read+result)*w.Memory)
		}
		beside := n*partial + result
		if release == Newest && paddedDepth(dot, parts) != s.k {
			beside += read
		}
		return max(compute, (read+n*partial)*w.Memory) + w.Launch + beside*w.SumMemory
	}
	best := int64(1)
	for parts := int64(2); parts <= most; parts *= 2 {
		if cost(parts) < cost(best) {
			best = parts
		}
	}
	return best
}

// paddedDepth gives each part a whole number of vectors.
func paddedDepth(dot *graph.Instr, parts int64) int64 {
	const vectorBits = 128
	return arith.AlignUp(sizeOf(dot).k, parts*vectorBits/min(vectorBits, storedBits(dot.Operands[0]), storedBits(dot.Operands[1])))
}

func split(b *ir.Builder, dot *graph.Instr, parts int64) *graph.Instr {
	depth := paddedDepth(dot, parts)
	dims, operands := &graph.DotDims{}, make([]*graph.Instr, 2)
	place := 0
	for side, o := range dot.Operands {
		k := dot.Attrs.Dot.Contracting[side][0]
		o = b.PadAlong(o, b.Scalar(o.Shape.Type, "0"), k, depth)
		var order []int
		for _, d := range o.Shape.Order() {
			if d >= k {
				order = append(order, d+1)
			}
			if d <= k {
				order = append(order, d)
			}
		}
		cut := slices.Concat(o.Shape.Dims[:k], []int64{parts, depth / parts}, o.Shape.Dims[k+1:])
		operands[side] = b.View(o, ir.Laid(o.Shape.Type, cut, order))
		batch := slices.Clone(dot.Attrs.Dot.Batch[side])
		for i, d := range batch {
			if d > k {
				batch[i]++
			} else if side == 0 {
				place++
			}
		}
		dims.Batch[side], dims.Contracting[side] = slices.Insert(batch, place, k), []int{k + 1}
	}
	wide := accumulator(dot.Shape.Type)
	stacked := ir.RowMajor(wide, slices.Insert(slices.Clone(dot.Shape.Dims), place, parts)...)
	partial := b.Op(graph.OpDot, stacked, &graph.Attrs{Dot: dims, Other: dot.Attrs.Other}, operands...)
	sum := b.Reduce(partial, b.Scalar(wide, ir.Literal(wide, 0)), ir.Reducer(graph.OpAdd, wide), []int{place})
	sum.Shape = ir.WithType(dot.Shape, wide)
	return b.Convert(sum, dot.Shape.Type)
}

// splitWeights are the costs of a byte of the product, a byte of the sum that follows, and its launch,
// where an operation costs 100.
type splitWeights struct{ Memory, SumMemory, Launch float64 }

// splitWeightsOf gives the weights in xla/backends/gpu/transforms/splitk_rewriter.cc.
func splitWeightsOf(card *gpu.Card) splitWeights {
	switch {
	case card.Capability >= 100:
		return splitWeights{0.0848863, 189.711, 1.21563e8}
	case card.Capability >= 90:
		return splitWeights{0.194136, 193.1384, 4.36e7}
	}
	return splitWeights{0.0666955, 467.815, 5.65307e7}
}
