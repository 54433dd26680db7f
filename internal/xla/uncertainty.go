package xla

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/device"
	"github.com/memplan/memplan/internal/ir/usage"
	"github.com/memplan/memplan/internal/xla/buffer/live"
)

// An Uncertainty is one reason for which a prediction may be wrong.
type Uncertainty struct {
	// Doubt completes "It needs more if".
	Doubt string
	// Size says how far below and above the prediction the truth may then lie.
	Size func(u *usage.Usage, f *live.Flow) (below, above int64)
}

// The uncertainties of every back end.
var (
	CloseFusion   = Uncertainty{"XLA stores one array more", closeFusion}
	HostTransfers = Uncertainty{"an array on its way to or from the host is held for longer", hostTransfers}
	Packing       = Uncertainty{"XLA leaves more gaps between the buffers", packing}
)

// closeFusion is one decision to fuse, or one place in the order, going the other way. Either stores one array
// more or fewer at the peak. Any one decision is seldom wrong, so it is unlikely to be that for one of the few
// largest arrays that the kernels pass on. This allows for the next largest.
func closeFusion(u *usage.Usage, _ *live.Flow) (below, above int64) {
	const few = 4
	var sizes []int64
	for i := range u.Buffers {
		b := &u.Buffers[i]
		maker := u.Steps[b.Start].Instr
		isKernelResult := maker.Op == graph.OpFusion && len(maker.Operands) > 0
		if isKernelResult && b.Kind == usage.Temporary && b.Shape.IsArray() {
			sizes = append(sizes, b.Bytes)
		}
	}
	if len(sizes) == 0 {
		return 0, 0
	}
	slices.Sort(sizes)
	size := sizes[max(0, len(sizes)-1-few)]
	return size, size
}

// hostTransfers run beside the other work, so an array on its way to or from the host is held for longer than predicted.
func hostTransfers(u *usage.Usage, f *live.Flow) (below, above int64) {
	for _, step := range u.Steps {
		if in := step.Instr; in.Op == graph.OpCustomCall && len(in.Operands) == 1 && in.Shape.IsArray() &&
			(in.Shape.Space() == device.HostSpace) != (in.Operands[0].Shape.Space() == device.HostSpace) {
			above = max(above, f.Bytes(in.Shape))
		}
	}
	return 0, above
}

// packing is the same buffers being packed in another order, which may close the gaps between them or leave as many again.
func packing(u *usage.Usage, _ *live.Flow) (below, above int64) { return u.Gaps(), u.Gaps() }
