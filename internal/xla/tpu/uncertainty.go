package tpu

import (
	"cmp"
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
	"github.com/memplan/memplan/internal/ir/usage"
	"github.com/memplan/memplan/internal/xla"
	"github.com/memplan/memplan/internal/xla/buffer/live"
	"github.com/memplan/memplan/internal/xla/pass/layout"
)

var uncertainties = []xla.Uncertainty{
	xla.HostTransfers,
	xla.Packing,
	{Doubt: "XLA stores one of the largest arrays in a second form, or holds it for longer", Size: secondForm},
	{Doubt: "XLA stores one array more in every layer", Size: everyLayer},
	{Doubt: "XLA adds up the layers' results again at the end, and holds them all until then", Size: runningSum},
	{Doubt: "XLA chooses layouts that pad more", Size: tiledLayouts},
	{Doubt: "XLA hands copies to the SparseCores, and holds both forms while other work runs", Size: offloadedCopies},
	{Doubt: "XLA keeps fewer arrays in VMEM", Size: fastMemory},
}

// secondForm is the largest array that is computed at some step being there twice: in another layout or type, before and
// after a kernel that was not fused, or beside its successor in another order. The other way, one may not be stored,
// though seldom one of the two largest, which are a product's result and its gradient.
func secondForm(u *usage.Usage, _ *live.Flow) (below, above int64) {
	var computed []*usage.Buffer
	for i := range u.Buffers {
		if b := &u.Buffers[i]; isComputed(u, b) {
			computed = append(computed, b)
		}
	}
	slices.SortStableFunc(computed, func(a, b *usage.Buffer) int { return cmp.Compare(b.Bytes, a.Bytes) })
	const followed, sure = 64, 2
	atPeak := 0
	for i, b := range computed {
		if b.IsLiveAt(u.PeakStep) {
			if above, atPeak = max(above, b.Bytes), atPeak+1; atPeak == sure+1 {
				below = b.Bytes
			}
		} else if i < followed {
			for _, step := range u.Steps[b.Start : b.End+1] {
				above = max(above, step.Live+b.Bytes-u.MostLive())
			}
		}
	}
	return below, above
}

// isComputed reports whether a buffer is a temporary that some op computes, and no stack that a loop fills.
func isComputed(u *usage.Usage, b *usage.Buffer) bool {
	return b.Kind == usage.Temporary && b.Shape.IsArray() && len(u.Steps[b.Start].Instr.Operands) > 0
}

// everyLayer is one decision to fuse going the other way in each of many like layers. Those show as several arrays of one
// size at the peak. The two kinds that take most are seldom ones that could have been left out, so this allows for the next.
func everyLayer(u *usage.Usage, _ *live.Flow) (below, above int64) {
	const several = 4
	counts := map[int64]int64{}
	for b := range u.AtPeak() {
		if isComputed(u, b) {
			counts[b.Bytes]++
		}
	}
	const sure = 2
	var kinds []int64
	for bytes, count := range counts {
		if count >= several {
			kinds = append(kinds, bytes*count)
		}
	}
	if slices.Sort(kinds); len(kinds) <= sure {
		return 0, 0
	}
	return 0, kinds[len(kinds)-1-sure]
}

// runningSum is the residual stream of unrolled layers being added up a second time, at the end, from its terms. That is open to
// the compiler where each term comes from an all-reduce, since the addition is then no part of a product's kernel.
func runningSum(_ *usage.Usage, f *live.Flow) (below, above int64) {
	const manyLayers = 16
	counts := map[int64]int64{}
	for _, in := range f.Steps {
		if in.Op == graph.OpAllReduce && in.Shape.IsArray() && !ir.IsBackward(in) {
			counts[f.Bytes(in.Shape)]++
		}
	}
	for bytes, count := range counts {
		if count >= manyLayers {
			above = max(above, bytes*count)
		}
	}
	return 0, above
}

// tiledLayouts is the temporaries at the peak having their dimensions in another order. That may spare one its
// padding, or leave all row-major, as far as the compiler tolerates the waste.
func tiledLayouts(u *usage.Usage, f *live.Flow) (below, above int64) {
	d := f.Device
	for b := range u.AtPeak() {
		if b.Kind != usage.Temporary || b.Shape.Rank() < 2 {
			continue
		}
		plain := graph.Array(b.Shape.Type, b.Shape.Dims...)
		least := d.Bytes(d.Tiler.Compact(plain))
		below = max(below, b.Bytes-least)
		above += max(0, min(d.Bytes(plain), least*layout.TolerablePadding)-b.Bytes)
	}
	return below, above
}

// offloadedCopies is each array at the peak that a copy makes or reads being there in both layouts. Which copies the compiler
// offloads is not known, and the scheduler starts those as early as it can.
func offloadedCopies(u *usage.Usage, f *live.Flow) (below, above int64) {
	if !usesSparseCore[f.Chip.Name] {
		return 0, 0
	}
	for b := range u.AtPeak() {
		if b.Kind == usage.Temporary && (u.Steps[b.Start].Instr.Op == graph.OpCopy || u.Steps[b.End].Instr.Op == graph.OpCopy) {
			above += b.Bytes
		}
	}
	return 0, above
}

// fastMemory is other arrays being kept on the chip: none at all, or as many of those at the peak as it holds.
func fastMemory(u *usage.Usage, f *live.Flow) (below, above int64) {
	room := vmemRoom(f.Device)
	for b := range u.AtPeak() {
		if b.Kind == usage.Temporary && b.Bytes <= room {
			below += b.Bytes
		}
	}
	// The heap is packed in order of time, so what arrives there unforeseen can spoil the gaps too.
	return min(below, room) + u.Gaps(), min(u.Spaces[f.SpaceName(vmemSpace)], room) + u.Gaps()
}
