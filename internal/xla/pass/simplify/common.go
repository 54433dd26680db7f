package simplify

import (
	"hash/maphash"
	"reflect"
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
)

// seen finds an earlier instruction that computes the same thing. Twins have the same operands, so the
// first to be met is filed under its latest operand, close at hand. The rest go in an open-addressed hash table.
type seen struct {
	firsts []*graph.Instr
	slots  []seenSlot
	used   int
}

type seenSlot struct {
	hash uint64
	in   *graph.Instr
}

var seed = maphash.MakeSeed() // only the speed depends on it

func (s *seen) reset(expected int) {
	size := 64
	for size < expected/2 {
		size *= 2
	}
	s.slots, s.used = slices.Grow(s.slots[:0], size)[:size], 0
	s.firsts = slices.Grow(s.firsts[:0], expected)[:expected]
	clear(s.slots)
	clear(s.firsts)
}

// equal returns the earlier twin of in. If there is none, it remembers in and returns nil.
func (s *seen) equal(in *graph.Instr) *graph.Instr {
	if !mergeable(in) {
		return nil
	}
	latest := -1
	for _, o := range in.Operands {
		latest = max(latest, o.ID)
	}
	if latest >= 0 && latest < len(s.firsts) {
		first := s.firsts[latest]
		if first == nil {
			s.firsts[latest] = in
		}
		if first == nil || same(first, in) {
			return first
		}
	}
	if s.used++; 4*s.used > 3*len(s.slots) {
		old := s.slots
		s.slots = make([]seenSlot, 2*len(old))
		for _, slot := range old {
			if slot.in != nil {
				*s.find(slot.hash, slot.in) = slot
			}
		}
	}
	h := hash(in)
	slot := s.find(h, in)
	if slot.in == nil {
		*slot = seenSlot{h, in}
		return nil
	}
	s.used--
	return slot.in
}

func (s *seen) find(h uint64, in *graph.Instr) *seenSlot {
	for i := h; ; i++ {
		slot := &s.slots[i&uint64(len(s.slots)-1)]
		if slot.in == nil || slot.hash == h && same(slot.in, in) {
			return slot
		}
	}
}

func mergeable(in *graph.Instr) bool {
	switch in.Op {
	case graph.OpParameter, graph.OpWhile, graph.OpConditional, graph.OpAfterAll:
		return false
	case graph.OpConstant:
		return in.Attrs.Literal != ir.Elided || in.Attrs.Target != ""
	case graph.OpCustomCall, graph.OpOpaque:
		return len(in.Operands) > 0 && !ir.HasSideEffect(in)
	}
	return !ir.HasSideEffect(in)
}

func commutes(op graph.Op) bool {
	switch op {
	case graph.OpAdd, graph.OpMultiply, graph.OpMaximum, graph.OpMinimum, graph.OpAnd, graph.OpOr, graph.OpXor:
		return true
	}
	return false
}

func hash(in *graph.Instr) uint64 {
	h := uint64(in.Op)<<40 ^ uint64(in.Shape.Type)<<32 ^ uint64(in.Index)
	mix := func(n uint64) { h = (h ^ n) * 0x9e3779b97f4a7c15; h ^= h >> 29 }
	if commutes(in.Op) {
		x, y := uint64(in.Operands[0].ID), uint64(in.Operands[1].ID)
		mix(min(x, y)<<32 | max(x, y))
		return h
	}
	for _, o := range in.Operands {
		mix(uint64(o.ID))
	}
	for _, size := range in.Shape.Dims {
		mix(uint64(size))
	}
	for _, r := range in.Attrs.Slice {
		mix(uint64(r.Start))
	}
	if text := in.Attrs.Literal; text != "" {
		mix(maphash.String(seed, text[:min(len(text), 256)]) + maphash.String(seed, in.Attrs.Target) + uint64(len(text)))
	}
	return h
}

func same(x, y *graph.Instr) bool {
	if x.Op != y.Op || x.Index != y.Index || !x.Shape.Matches(y.Shape) ||
		x.Shape.Layout != y.Shape.Layout && !reflect.DeepEqual(x.Shape.Layout, y.Shape.Layout) {
		return false
	}
	if !slices.Equal(x.Operands, y.Operands) && (!commutes(x.Op) || x.Operands[0] != y.Operands[1] || x.Operands[1] != y.Operands[0]) {
		return false
	}
	return slices.EqualFunc(x.Calls, y.Calls, sameReducer) && sameAttrs(x, y)
}

func sameReducer(x, y *graph.Computation) bool {
	op := ir.ReducerOp(x)
	if x == y || op == graph.OpOpaque || op != ir.ReducerOp(y) {
		return x == y
	}
	sameIndex := func(a, b *graph.Instr) bool { return a.Index == b.Index }
	sameOrder := commutes(op) || slices.EqualFunc(x.Root.Operands, y.Root.Operands, sameIndex)
	return sameOrder && x.Root.Attrs.Kind == y.Root.Attrs.Kind
}

func sameAttrs(in, other *graph.Instr) bool {
	x, y := in.Attrs, other.Attrs
	if x == y {
		return true
	}
	sameText := x.Literal == y.Literal && x.Kind == y.Kind && x.Target == y.Target
	sameDims := slices.Equal(x.Dims, y.Dims) && slices.Equal(x.Sizes, y.Sizes)
	sameWindows := slices.Equal(x.Slice, y.Slice) && slices.Equal(x.Padding, y.Padding) && slices.Equal(x.Window, y.Window)
	if !sameText || !sameDims || !sameWindows {
		return false
	}
	if x.Dot != y.Dot && !reflect.DeepEqual(x.Dot, y.Dot) || x.Conv != y.Conv && !reflect.DeepEqual(x.Conv, y.Conv) ||
		x.Gather != y.Gather && !reflect.DeepEqual(x.Gather, y.Gather) {
		return false
	}
	return slices.EqualFunc(x.Other, y.Other, func(a, b graph.Attr) bool { return a == b || a.Key == "channel_id" && b.Key == a.Key })
}
