package simplify

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
)

func isDense(ranges []graph.Range) bool {
	return !slices.ContainsFunc(ranges, func(r graph.Range) bool { return r.Stride != 1 })
}

func slice(b *ir.Builder, in *graph.Instr) *graph.Instr {
	x, ranges := in.Operands[0], in.Attrs.Slice
	if slices.Equal(x.Shape.Dims, in.Shape.Dims) {
		return x
	}
	switch x.Op {
	case graph.OpBroadcast:
		if slices.Equal(x.Operands[0].Shape.Dims, ir.Pick(x.Shape.Dims, x.Attrs.Dims)) {
			return b.Broadcast(b.Slice(x.Operands[0], ir.Pick(ranges, x.Attrs.Dims)), in.Shape.Dims, x.Attrs.Dims...)
		}
	case graph.OpSlice:
		if isDense(x.Attrs.Slice) && isDense(ranges) {
			return b.Slice(x.Operands[0], shifted(ranges, func(d int) int64 { return x.Attrs.Slice[d].Start }))
		}
	case graph.OpPad:
		return slicePadded(b, in)
	case graph.OpConcatenate:
		return sliceJoined(b, in)
	}
	return nil
}

func shifted(ranges []graph.Range, by func(dim int) int64) []graph.Range {
	moved := slices.Clone(ranges)
	for d := range moved {
		moved[d].Start, moved[d].Limit = moved[d].Start+by(d), moved[d].Limit+by(d)
	}
	return moved
}

// slicePadded skips a pad when the slice lies wholly in the padding, or wholly outside it.
func slicePadded(b *ir.Builder, in *graph.Instr) *graph.Instr {
	padded := in.Operands[0]
	x, inside := padded.Operands[0], true
	for d, r := range in.Attrs.Slice {
		p := padded.Attrs.Padding[d]
		if p.Interior != 0 {
			return nil
		}
		if r.Limit <= p.Low || r.Start >= p.Low+x.Shape.Dims[d] {
			return b.Broadcast(padded.Operands[1], in.Shape.Dims)
		}
		inside = inside && r.Start >= p.Low && r.Limit <= p.Low+x.Shape.Dims[d]
	}
	if !inside {
		return nil
	}
	return b.Slice(x, shifted(in.Attrs.Slice, func(d int) int64 { return -padded.Attrs.Padding[d].Low }))
}

// sliceJoined reads only the parts of a concatenation that the slice touches.
func sliceJoined(b *ir.Builder, in *graph.Instr) *graph.Instr {
	joined := in.Operands[0]
	dim := joined.Attrs.Dims[0]
	r := in.Attrs.Slice[dim]
	var touched []*graph.Instr
	var at, first int64
	for _, part := range joined.Operands {
		if end := at + part.Shape.Dims[dim]; end > r.Start && at < r.Limit {
			if len(touched) == 0 {
				first = at
			}
			touched = append(touched, part)
		}
		at += part.Shape.Dims[dim]
	}
	if len(touched) == 0 || len(touched) == len(joined.Operands) || !isDense(in.Attrs.Slice) {
		return nil
	}
	ranges := slices.Clone(in.Attrs.Slice)
	ranges[dim].Start, ranges[dim].Limit = r.Start-first, r.Limit-first
	return b.Slice(b.Concatenate(dim, touched...), ranges)
}

// flatParts gives the operands of a concatenate, with those of any along the same dimension in its place. It is nil if there is none.
func flatParts(in *graph.Instr) (flat []*graph.Instr) {
	const most = 32 // a chain of concatenates would otherwise take quadratic time
	for _, part := range in.Operands {
		if part.Op == graph.OpConcatenate && part.Attrs.Dims[0] == in.Attrs.Dims[0] {
			flat = append(flat, part.Operands...)
		} else {
			flat = append(flat, part)
		}
		if len(flat) > most {
			return nil
		}
	}
	if len(flat) == len(in.Operands) {
		return nil
	}
	return flat
}

func concatenate(b *ir.Builder, in *graph.Instr) *graph.Instr {
	dim, first := in.Attrs.Dims[0], in.Operands[0]
	if len(in.Operands) == 1 {
		return first
	}
	parts := make([]*graph.Instr, 0, len(in.Operands))
	for _, part := range in.Operands {
		if last := len(parts) - 1; last >= 0 && adjoin(parts[last], part, dim) {
			ranges := slices.Clone(parts[last].Attrs.Slice)
			ranges[dim].Limit = part.Attrs.Slice[dim].Limit
			parts[last] = b.Slice(part.Operands[0], ranges)
		} else if part.Shape.Elements() > 0 {
			parts = append(parts, part)
		}
	}
	if len(parts) < len(in.Operands) {
		return b.Concatenate(dim, parts...)
	}
	if len(parts) == 2 {
		for side, filler := range parts {
			if ir.IsScalarBroadcast(filler) && filler.Operands[0].Op == graph.OpConstant {
				padding := make([]graph.Padding, in.Shape.Rank())
				padding[dim] = graph.Padding{Low: int64(1-side) * filler.Shape.Dims[dim], High: int64(side) * filler.Shape.Dims[dim]}
				return b.Op(graph.OpPad, in.Shape, &graph.Attrs{Padding: padding}, parts[1-side], filler.Operands[0])
			}
		}
	}
	if first.Shape.Dims[dim] == 1 && !slices.ContainsFunc(parts, func(part *graph.Instr) bool { return part != first }) {
		return b.Broadcast(first, in.Shape.Dims, ir.Count(0, in.Shape.Rank())...)
	}
	return nil
}

// adjoin reports whether two slices of one array meet along a dimension.
func adjoin(x, y *graph.Instr, dim int) bool {
	sliceOneArray := x.Op == graph.OpSlice && y.Op == graph.OpSlice && x.Operands[0] == y.Operands[0]
	if !sliceOneArray || !isDense(x.Attrs.Slice) || !isDense(y.Attrs.Slice) {
		return false
	}
	for d, r := range x.Attrs.Slice {
		if other := y.Attrs.Slice[d]; d == dim && r.Limit != other.Start || d != dim && r != other {
			return false
		}
	}
	return true
}

func pad(b *ir.Builder, in *graph.Instr) *graph.Instr {
	x := in.Operands[0]
	if x.Shape.Elements() == 0 || ir.IsScalarBroadcast(x) && x.Operands[0] == in.Operands[1] {
		return b.Broadcast(in.Operands[1], in.Shape.Dims)
	}
	grows, shrinks := false, false
	for d, p := range in.Attrs.Padding {
		grows = grows || p.Low > 0 || p.High > 0 || p.Interior > 0 && x.Shape.Dims[d] > 1
		shrinks = shrinks || p.Low < 0 || p.High < 0
	}
	if grows && !shrinks {
		return nil
	}
	// Negative padding is a slice.
	padding, ranges := slices.Clone(in.Attrs.Padding), make([]graph.Range, in.Shape.Rank())
	grown := graph.Array(in.Shape.Type, slices.Clone(in.Shape.Dims)...)
	for d, p := range padding {
		cut := max(-p.Low, 0)
		padding[d].Low, padding[d].High = max(p.Low, 0), max(p.High, 0)
		ranges[d], grown.Dims[d] = graph.Range{Start: cut, Limit: cut + in.Shape.Dims[d], Stride: 1}, grown.Dims[d]+cut+max(-p.High, 0)
	}
	if grows {
		x = b.Op(graph.OpPad, grown, &graph.Attrs{Padding: padding}, x, in.Operands[1])
	}
	return b.Slice(x, ranges)
}

// fixedWindow gives the window that constant offsets name, moved inside the array as XLA clamps it.
func fixedWindow(offsets []*graph.Instr, window, whole []int64) []graph.Range {
	if len(offsets) != len(window) {
		return nil
	}
	for d, offset := range offsets {
		if _, ok := ir.Splat(offset); !ok && window[d] != whole[d] {
			return nil
		}
	}
	ranges := make([]graph.Range, len(window))
	for d, offset := range offsets {
		at, _ := ir.Splat(offset)
		start := max(0, min(int64(at), whole[d]-window[d]))
		ranges[d] = graph.Range{Start: start, Limit: start + window[d], Stride: 1}
	}
	return ranges
}

func dynamicSlice(b *ir.Builder, in *graph.Instr) *graph.Instr {
	x, offsets := in.Operands[0], in.Operands[1:]
	if ranges := fixedWindow(offsets, in.Shape.Dims, x.Shape.Dims); ranges != nil {
		return b.Slice(x, ranges)
	}
	if len(offsets) != x.Shape.Rank() {
		return nil
	}
	part := func(of *graph.Instr, dims []int) *graph.Instr {
		sizes := ir.Pick(in.Shape.Dims, dims)
		operands := append([]*graph.Instr{of}, ir.Pick(offsets, dims)...)
		return b.Op(graph.OpDynamicSlice, graph.Array(in.Shape.Type, sizes...), &graph.Attrs{Sizes: sizes}, operands...)
	}
	switch {
	case x.Op == graph.OpBroadcast && slices.Equal(x.Operands[0].Shape.Dims, ir.Pick(x.Shape.Dims, x.Attrs.Dims)):
		return b.Broadcast(part(x.Operands[0], x.Attrs.Dims), in.Shape.Dims, x.Attrs.Dims...)
	case x.Op == graph.OpTranspose:
		return b.Transpose(part(x.Operands[0], ir.Inverse(x.Attrs.Dims)), x.Attrs.Dims)
	case x.Op == graph.OpDynamicUpdateSlice && x.Operands[1].Shape.Matches(in.Shape) && slices.Equal(x.Operands[2:], offsets):
		return x.Operands[1]
	case x.Op == graph.OpIota && x.Shape.Rank() == 1 && in.Shape.Dims[0] == 1:
		return b.Reshape(b.Convert(offsets[0], in.Shape.Type), 1)
	}
	return nil
}

func dynamicUpdate(b *ir.Builder, in *graph.Instr) *graph.Instr {
	x, update := in.Operands[0], in.Operands[1]
	switch {
	case update.Shape.Matches(in.Shape):
		return update
	case update.Shape.Elements() == 0:
		return x
	case !ir.IsScalarBroadcast(x):
		return nil
	}
	ranges := fixedWindow(in.Operands[2:], update.Shape.Dims, x.Shape.Dims)
	if ranges == nil {
		return nil
	}
	padding := make([]graph.Padding, len(ranges))
	for d, r := range ranges {
		padding[d] = graph.Padding{Low: r.Start, High: x.Shape.Dims[d] - r.Limit}
	}
	return b.Op(graph.OpPad, in.Shape, &graph.Attrs{Padding: padding}, update, x.Operands[0])
}
