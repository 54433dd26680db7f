package gpu

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/device"
	"github.com/memplan/memplan/internal/ir"
	"github.com/memplan/memplan/internal/ir/traits"
	"github.com/memplan/memplan/internal/ir/usage"
	"github.com/memplan/memplan/internal/xla"
	"github.com/memplan/memplan/internal/xla/buffer/live"
	"github.com/memplan/memplan/internal/xla/gpu/matmul"
)

// heldAcrossLoop is work that a loop does not wait for being put off until after it, to hide a collective there.
// What that work would have freed is then held all through the loop. The usual one is the gradient of a model's head.
func heldAcrossLoop(u *usage.Usage, f *live.Flow) (below, above int64) {
	entry := f.Program.Entry
	inEntry := func(s usage.Step) bool { return ir.Owns(entry, s.Instr) }
	next := slices.IndexFunc(u.Steps[u.PeakStep:], inEntry)
	communicates := ir.Has(entry, graph.OpAsyncStart) || ir.Has(entry, graph.OpAllReduceStart) || ir.Has(entry, graph.OpAllGatherStart)
	if next <= 0 || !communicates {
		return 0, 0
	}
	needed := make([]bool, len(entry.Instrs))
	for _, in := range ir.DepthFirst(len(entry.Instrs), []*graph.Instr{u.Steps[u.PeakStep+next].Instr}, nil) {
		needed[in.ID] = true
	}
	for _, step := range u.Steps[:u.PeakStep] {
		if inEntry(step) && !needed[step.Instr.ID] {
			above = max(above, step.Freed-step.Made)
		}
	}
	return 0, above
}

// libraryScratch gives the most memory that one of NVIDIA's libraries may take while it runs an op.
func libraryScratch(in *graph.Instr, d *device.Device, predicted bool) int64 {
	if in.Op == graph.OpFusion && in.Calls[0].Root.Op == graph.OpSort {
		in = in.Calls[0].Root
	}
	switch kind := traits.Of(in).Scratch; {
	case kind == traits.RuntimeWorkspace: // cuFFT's work area is usually as large as the transform
		return max(xla.OperandBytes(in, d), xla.ArrayBytes(in.Shape, d))
	case !predicted: // the compiler's schedule shows the other kinds
		return 0
	case kind == traits.MatmulWorkspace:
		return tunedWorkspace(d.Card.Capability) - matmul.Workspace
	case kind == traits.ConvolutionWorkspace: // an algorithm may work on copies of its arrays, in a layout or type of its own
		return xla.OperandBytes(in, d) + xla.ArrayBytes(in.Shape, d)
	case kind == traits.RadixSortBuffers && suitsRadixSort(in): // CUB keeps a second copy to alternate with
		return 2 * xla.ArrayBytes(in.Shape, d)
	}
	return 0
}

// tunedWorkspace is the most scratch memory that XLA gives a call to the matrix library (xla/service/gpu/matmul_utils.h).
func tunedWorkspace(capability int) int64 {
	switch {
	case capability >= hopper:
		return 32 << 20
	case capability == 0:
		return 76 << 20
	}
	return matmul.Workspace
}

// suitsRadixSort is false for a short sort, and for one of three arrays or more.
func suitsRadixSort(in *graph.Instr) bool {
	const shortest = 512
	return len(in.Operands) <= 2 && len(in.Attrs.Dims) == 1 && in.Operands[0].Shape.Dims[in.Attrs.Dims[0]] > shortest
}
