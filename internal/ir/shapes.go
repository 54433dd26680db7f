package ir

import (
	"slices"

	"github.com/memplan/memplan/graph"
)

// Physical lists the dimensions of an array that are longer than 1, major to minor.
func Physical(s *graph.Shape) []int {
	dims := make([]int, 0, s.Rank())
	for _, d := range slices.Backward(s.Order()) {
		if s.Dims[d] != 1 {
			dims = append(dims, d)
		}
	}
	return dims
}

// SameLayout reports whether two arrays have the same dimensions, in the same order and memory space.
func SameLayout(a, b *graph.Shape) bool {
	return a == b || slices.Equal(a.Dims, b.Dims) && slices.Equal(a.Order(), b.Order()) && a.Space() == b.Space()
}

// FreeDims lists, for each operand of a dot, the dimensions that are neither batch nor contracting.
func FreeDims(dot *graph.Instr) (free [2][]int) {
	for side := range free {
		free[side] = Others(dot.Operands[side].Shape.Rank(), dot.Attrs.Dot.Batch[side], dot.Attrs.Dot.Contracting[side])
	}
	return free
}

// LeafSharding gives the sharding of one array in a result.
func LeafSharding(s *graph.Sharding, i int) *graph.Sharding {
	switch {
	case s == nil || s.Elems == nil:
		return s
	case i < len(s.Elems):
		return s.Elems[i]
	}
	return nil
}

// WindowAlong covers each element with so many before and after it along one dimension, and so keeps the array's size.
func WindowAlong(rank, dim int, before, after int64) []graph.Window {
	window := slices.Repeat([]graph.Window{{Size: 1, Stride: 1, BaseDilation: 1, WindowDilation: 1}}, rank)
	window[dim].Size, window[dim].Low, window[dim].High = before+1+after, before, after
	return window
}
