package expand

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/base/arith"
	"github.com/memplan/memplan/internal/ir"
)

// TreeScan cuts a running sum into rows of base elements. It sums along each row, then over the rows' totals, and adds the
// two (hlo/transforms/simplifiers/reduce_window_rewriter.cc). What is stored is the rows' sums, with the axis last and padded.
func TreeScan(base int64) Rule {
	return func(b *ir.Builder, in *graph.Instr) *graph.Instr {
		if len(in.Operands) != 2 {
			return nil
		}
		axis := slices.IndexFunc(in.Attrs.Window, func(w graph.Window) bool { return w.Size > 1 })
		if axis < 0 || in.Shape.Dims[axis] <= base {
			return nil
		}
		for _, reversed := range []bool{false, true} {
			if slices.Equal(in.Attrs.Window, runningWindow(in.Operands[0].Shape, axis, reversed)) {
				return runningSum{b, in.Operands[1], in.Calls[0], base, reversed}.over(in.Operands[0], axis)
			}
		}
		return nil
	}
}

// ScanOp does the same for the scan op that newer JAX writes for jnp.cumsum. One along the rows of a matrix is left as it is,
// since it has a kernel (backends/gpu/transforms/scan_rewriter.cc).
func ScanOp(base int64) Rule {
	return func(b *ir.Builder, in *graph.Instr) *graph.Instr {
		results := in.Calls[0].Root.Operands
		if isSum := len(in.Operands) == 2 && len(results) == 2 && results[0] == results[1] && results[0].Op == graph.OpAdd; !isSum {
			return nil
		}
		x, axis := in.Operands[0], in.Attrs.Dims[0]
		if hasKernel := axis > 0 && axis == x.Shape.Rank()-1; hasKernel || x.Shape.Elements() == 0 {
			return nil
		}
		s := runningSum{b: b, initial: b.Scalar(x.Shape.Type, "0"), reducer: ir.Reducer(graph.OpAdd, x.Shape.Type), base: base}
		return b.Tuple(s.over(x, axis), in.Operands[1])
	}
}

// runningWindow covers each element and all those before it along an axis, or all those after it.
func runningWindow(x *graph.Shape, axis int, reversed bool) []graph.Window {
	if reversed {
		return ir.WindowAlong(x.Rank(), axis, 0, x.Dims[axis]-1)
	}
	return ir.WindowAlong(x.Rank(), axis, x.Dims[axis]-1, 0)
}

type runningSum struct {
	b        *ir.Builder
	initial  *graph.Instr
	reducer  *graph.Computation
	base     int64
	reversed bool
}

func (s runningSum) over(x *graph.Instr, axis int) *graph.Instr {
	order := append(ir.Others(x.Shape.Rank(), []int{axis}), axis)
	return s.b.Transpose(s.along(s.b.Transpose(x, order)), ir.Inverse(order))
}

// along sums along the last axis.
func (s runningSum) along(x *graph.Instr) *graph.Instr {
	b, initial, last := s.b, s.initial, x.Shape.Rank()-1
	length := x.Shape.Dims[last]
	if length <= s.base {
		attrs := &graph.Attrs{Window: runningWindow(x.Shape, last, s.reversed)}
		sums := b.Op(graph.OpReduceWindow, graph.Array(x.Shape.Type, x.Shape.Dims...), attrs, x, initial)
		sums.Calls = []*graph.Computation{s.reducer}
		return sums
	}
	count := arith.CeilDiv(length, s.base)
	padded := b.PadAlong(x, initial, last, count*s.base)
	dims := append(slices.Clone(x.Shape.Dims[:last]), count, s.base)
	rows := s.along(b.Reshape(padded, dims...))
	totals := s.along(b.Reshape(b.SliceAlong(rows, last+1, s.base-1, s.base), dims[:last+1]...))
	before := b.SliceAlong(b.PadAlong(totals, initial, last, count+1), last, 1, count+1)
	sums := b.Op(graph.OpAdd, rows.Shape, nil, rows, b.Broadcast(before, dims, ir.Count(0, last+1)...))
	return b.SliceAlong(b.Reshape(sums, padded.Shape.Dims...), last, 0, length)
}
