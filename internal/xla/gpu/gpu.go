// Package gpu is XLA's back end for GPUs: its table of stages, and the stages that only it has.
//
// The order is that of xla/service/gpu/gpu_compiler.cc, and the thresholds are the defaults in xla/debug_options_flags.cc.
// What the autotuner settles only on the real card is left to the range.
package gpu

import (
	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/device"
	"github.com/memplan/memplan/internal/xla"
	"github.com/memplan/memplan/internal/xla/buffer/alias"
	"github.com/memplan/memplan/internal/xla/buffer/assign"
	"github.com/memplan/memplan/internal/xla/buffer/live"
	"github.com/memplan/memplan/internal/xla/gpu/conv"
	"github.com/memplan/memplan/internal/xla/gpu/matmul"
	"github.com/memplan/memplan/internal/xla/pass/collectives"
	"github.com/memplan/memplan/internal/xla/pass/copies"
	"github.com/memplan/memplan/internal/xla/pass/expand"
	"github.com/memplan/memplan/internal/xla/pass/fuse"
	"github.com/memplan/memplan/internal/xla/pass/layout"
	"github.com/memplan/memplan/internal/xla/pass/offload"
	"github.com/memplan/memplan/internal/xla/pass/schedule"
	"github.com/memplan/memplan/internal/xla/pass/simplify"
)

// The compute capabilities at which the compiler changes. A card that is not NVIDIA's has 0.
const (
	volta     = 70
	ampere    = 80
	hopper    = 90
	blackwell = 100
)

// combineBytes is the size up to which collectives of one kind are sent as one (xla/service/collective_utils.h).
const combineBytes = 30<<20 + 7

// scanBase is the longest running sum that is computed in one piece (xla_reduce_window_rewrite_base_length).
const scanBase = 16

// Backend gives the compiler for a GPU.
func Backend(d *device.Device) *xla.Backend {
	target := live.Target{Device: d, Sharing: alias.SameSize}
	card := d.Card
	algebra := simplify.Options{FlatDots: true, Predicates: true, MergeDotBytes: 64 << 20}
	layouts := layout.Dense(featuresMinor(card.Capability))
	order := scheduling(card.Capability)
	b := &xla.Backend{
		Target: target,
		Stages: []xla.Stage{
			xla.Partition(algebra, nil),
			{Name: "expand", Run: func(c *xla.Compilation) { expand.Run(c.Program, expansions(card.Capability)) }},
			{Name: "simplify", Run: func(c *xla.Compilation) { simplify.Run(c.Program, algebra) }},
			{Name: "convolutions", Run: func(c *xla.Compilation) { conv.Run(c.Program, card.Capability >= volta, algebra) }},
			{Name: "layout", Run: func(c *xla.Compilation) { layout.Run(c.Program, d, layouts) }},
			matmulStage(d),
			{Name: "reductions", Run: func(c *xla.Compilation) { rewriteReductions(c.Program, hasTriton(d)) }},
			{Name: "widen", Run: func(c *xla.Compilation) { normalizeFloats(c.Program, card.Capability >= hopper) }},
			xla.Fuse(fuse.InThreadBlocks(d)),
			{Name: "collectives", Run: func(c *xla.Compilation) { collectives.Run(c.Program, d, combineBytes) }},
			{Name: "copies", Run: func(c *xla.Compilation) { copies.Insert(c.Program, target); copies.Fuse(c.Program.Entry) }},
			{Name: "offload", Run: func(c *xla.Compilation) { offload.Run(c.Program, target) }},
			{Name: "schedule", OnFused: true, Run: func(c *xla.Compilation) { schedule.Run(c.Program, target, order) }},
			{Name: "trim", Run: func(c *xla.Compilation) { copies.Trim(c.Program, target) }},
		},
		Assignment:    assign.Thorough,
		Scratch:       func(in *graph.Instr, predicted bool) int64 { return libraryScratch(in, d, predicted) },
		Uncertainties: []xla.Uncertainty{xla.CloseFusion, xla.HostTransfers, xla.Packing},
	}
	if d.Maker != "" { // the host's compiler has no such stage
		b.Stages = append(b.Stages, rematStage(d))
	}
	if card.Capability >= hopper {
		b.Uncertainties = append(b.Uncertainties, xla.Uncertainty{Doubt: "XLA holds an array through a loop", Size: heldAcrossLoop})
	}
	return b
}

// rematStage repeats kernels of any size. It aims at 95% of what the arguments and results leave of the allocator's
// limit, which jaxlib passes to the compiler (GetSchedulerMemoryLimit in xla/service/gpu/gpu_hlo_schedule.cc).
func rematStage(d *device.Device) xla.Stage {
	return xla.Remat(d, 0, func(_ *graph.Program, fixed int64) int64 { return (d.Usable - fixed) / 100 * 95 })
}

// hasTriton reports whether the compiler generates kernels for products and softmaxes, which take in neighbouring ops.
func hasTriton(d *device.Device) bool { return d.Card.Capability >= ampere || d.Card.Capability == 0 }

// matmulStage generates a kernel for each product where it can. The autotuner may find the library faster for all of them.
func matmulStage(d *device.Device) xla.Stage {
	library := func(c *xla.Compilation) { matmul.CallLibrary(c.Program) }
	if !hasTriton(d) {
		return xla.Stage{Name: "matmul", Run: library}
	}
	generate := func(release matmul.Release) func(*xla.Compilation) {
		return func(c *xla.Compilation) { matmul.Generate(c.Program, d.Card, release) }
	}
	releasesDiffer := func(p *graph.Program) bool { return matmul.ReleasesDiffer(p, d.Card) }
	return xla.Stage{Name: "matmul", Run: generate(matmul.Modelled), Alternatives: []xla.Alternative{
		{Run: library, Matters: func(p *graph.Program) bool { return xla.HasOp(p, graph.OpDot) }},
		{Run: generate(matmul.Newest), Matters: releasesDiffer, Doubt: "a newer JAX fuses or splits a product in another way"},
	}}
}

func expansions(capability int) expand.Rules {
	rules := expand.Rules{
		graph.OpTopK:             expand.TopK(hasTopKKernel),
		graph.OpRaggedDot:        expand.DenseRaggedDot,
		graph.OpSelectAndScatter: expand.PoolGradient,
		graph.OpReduceWindow:     expand.TreeScan(scanBase),
		graph.OpScan:             expand.ScanOp(scanBase),
		graph.OpGather:           expand.FlatGather,
		graph.OpScatter:          expand.FlatScatter,
		graph.OpDot:              expand.FlatDot,
	}
	if capability < hopper { // from then on, one kernel applies the scales and multiplies
		rules[graph.OpScaledDot] = expand.ScaledDot
	}
	return rules
}

// hasTopKKernel follows xla/backends/gpu/transforms/topk_specializer.cc.
func hasTopKKernel(x *graph.Shape, k int64) bool {
	return k <= 16 && x.Rank() <= 2 && x.Dims[x.Rank()-1] >= 1024
}

// featuresMinor reports whether a floating-point convolution runs as NHWC, as it does where tensor cores can take it
// (xla/backends/gpu/transforms/layout_assignment.cc).
func featuresMinor(capability int) func(t graph.Type, spatial int) bool {
	return func(t graph.Type, spatial int) bool {
		if capability >= hopper {
			return t != graph.F64 && spatial <= 2
		}
		return capability >= volta && t.Bits() == 16 && spatial == 2
	}
}

// scheduling hides the latency of collectives from Hopper on, where XLA has measured costs. These are straight lines
// through its tables for the H100, in xla/service/gpu/model/{collective,matmul}_interpolator_data.h.
func scheduling(capability int) schedule.Strategy {
	s := schedule.Strategy{}
	if capability >= hopper {
		s.Latencies = &schedule.Latencies{LinkLatency: 35e-6, LinkBandwidth: 380e9, MatmulLatency: 5e-6, MatmulShare: 0.8}
	}
	if capability >= blackwell {
		s.Latencies.LinkBandwidth *= 2
	}
	return s
}
