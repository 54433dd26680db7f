package matmul

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
)

// piece is a run of one of the product's dimensions, as it lies in some array.
type piece struct {
	// axis is the dimension of the product's operand or result, and step how far along it one element goes.
	axis       int
	size, step int64
	sliced     bool
}

// tiling lists the pieces of an array, minor-most first. A generated kernel can read or write through an op
// only if each of its dimensions is still one run afterwards (xla/service/gpu/triton_tiling_propagation.cc).
type tiling []piece

func tilingOf(s *graph.Shape) tiling {
	var t tiling
	for _, d := range s.Order() {
		if s.Dims[d] != 1 {
			t = append(t, piece{axis: d, size: s.Dims[d], step: 1})
		}
	}
	return t
}

// byDim cuts the pieces at the edges of a shape's dimensions. It gives nil if they do not divide.
func (t tiling) byDim(s *graph.Shape) []tiling {
	dims, rest := make([]tiling, s.Rank()), slices.Clone(t)
	for _, d := range s.Order() {
		for left := s.Dims[d]; left > 1; {
			if len(rest) == 0 {
				return nil
			}
			p := rest[0]
			switch {
			case left%p.size == 0:
				rest = rest[1:]
			case p.size%left == 0 && !p.sliced:
				p.size, rest[0].size, rest[0].step = left, p.size/left, p.step*left
			default:
				return nil
			}
			dims[d], left = append(dims[d], p), left/p.size
		}
	}
	return dims
}

func flatten(dims []tiling, s *graph.Shape) tiling {
	t := tiling{}
	for _, d := range s.Order() {
		t = append(t, dims[d]...)
	}
	return t
}

// supported reports whether each axis is one run in ascending order. The rows may be two, and the loose axis may lie anyhow.
func (t tiling) supported(rows, loose int) bool {
	for i, p := range t {
		if p.axis == loose {
			continue
		}
		runs := 1
		for j, before := range t[:i] {
			if before.axis != p.axis {
				continue
			}
			if before.step > p.step || before.sliced {
				return false
			}
			if t[j+1].axis != p.axis {
				runs++
			}
		}
		if runs > 2 || runs == 2 && p.axis != rows {
			return false
		}
	}
	return true
}

// above gives the tiling of one of an op's operands from that of its result, or nil if the kernel cannot follow it.
func (t tiling) above(in, operand *graph.Instr, free int) tiling {
	if in.Op.IsElementwise() && in.Op != graph.OpCopy {
		return t
	}
	dims := t.byDim(in.Shape)
	if dims == nil {
		return nil
	}
	switch in.Op {
	case graph.OpBitcast:
		if dims = t.byDim(operand.Shape); dims == nil {
			return nil
		}
	case graph.OpCopy:
	case graph.OpTranspose:
		dims = ir.Pick(dims, ir.Inverse(in.Attrs.Dims))
	case graph.OpBroadcast:
		kept := flatten(ir.Pick(dims, in.Attrs.Dims), operand.Shape)
		for _, d := range ir.Others(len(dims), in.Attrs.Dims) {
			for _, dropped := range dims[d] {
				if slices.ContainsFunc(kept, func(p piece) bool { return p.axis == dropped.axis }) {
					return nil
				}
			}
		}
		return kept
	case graph.OpSlice, graph.OpConcatenate:
		const fragment = 64
		for d, size := range operand.Shape.Dims {
			switch {
			case size == in.Shape.Dims[d]:
			case in.Op == graph.OpConcatenate && (len(dims[d]) != 1 || dims[d][0].axis != free || size%fragment != 0), len(dims[d]) > 1:
				return nil
			case len(dims[d]) == 0:
				dims[d] = tiling{{axis: -1 - d, size: size, step: 1}}
			default:
				dims[d][0].size, dims[d][0].sliced = size, true
			}
		}
	default:
		return nil
	}
	return flatten(dims, operand.Shape)
}

// below gives the tiling of an op's result from that of its operand, or nil.
func (t tiling) below(in *graph.Instr) tiling {
	dims := t.byDim(in.Operands[0].Shape)
	switch {
	case dims == nil:
		return nil
	case in.Op == graph.OpBitcast:
		dims = t.byDim(in.Shape)
	case in.Op == graph.OpTranspose:
		dims = ir.Pick(dims, in.Attrs.Dims)
	case !in.Op.IsElementwise():
		return nil
	}
	if dims == nil {
		return nil
	}
	return flatten(dims, in.Shape)
}
