// Package tpu is XLA's back end for TPUs: its table of stages, and the stages that only it has.
//
// The TPU compiler is closed, but most of its passes are in XLA's open source, and it dumps the module after each.
// What is not cited from that source is read from those dumps.
package tpu

import (
	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/device"
	"github.com/memplan/memplan/internal/xla"
	"github.com/memplan/memplan/internal/xla/buffer/alias"
	"github.com/memplan/memplan/internal/xla/buffer/assign"
	"github.com/memplan/memplan/internal/xla/buffer/live"
	"github.com/memplan/memplan/internal/xla/pass/collectives"
	"github.com/memplan/memplan/internal/xla/pass/copies"
	"github.com/memplan/memplan/internal/xla/pass/expand"
	"github.com/memplan/memplan/internal/xla/pass/fuse"
	"github.com/memplan/memplan/internal/xla/pass/layout"
	"github.com/memplan/memplan/internal/xla/pass/offload"
	"github.com/memplan/memplan/internal/xla/pass/schedule"
	"github.com/memplan/memplan/internal/xla/pass/simplify"
)

// Backend gives the compiler for a TPU.
func Backend(d *device.Device) *xla.Backend {
	target := live.Target{Device: d, Sharing: alias.SameShape}
	algebra := simplify.Options{SinksFills: true, ShrinksReshapes: true, TrimsNests: true, FlattensConcatenates: true}
	return &xla.Backend{
		Target: target,
		Stages: []xla.Stage{
			xla.Partition(algebra, windowRule(d)),
			{Name: "expand", Run: func(c *xla.Compilation) { sumWhole(c.Program); expand.Run(c.Program, expansions) }},
			{Name: "simplify", Run: func(c *xla.Compilation) { simplify.Run(c.Program, algebra) }},
			{Name: "stacks", Run: func(c *xla.Compilation) { shareStacks(c.Program, algebra) }},
			{Name: "invariants", Run: func(c *xla.Compilation) { reformInvariants(c.Program) }},
			{Name: "layout", Run: func(c *xla.Compilation) { layout.Run(c.Program, d, layout.Tiled()) }},
			{Name: "converts", Run: func(c *xla.Compilation) { simplify.ShortenConverts(c.Program, nil) }},
			{Name: "retile", Run: func(c *xla.Compilation) { retileWeights(c.Program, d) }},
			xla.Fuse(fuse.AroundProducts(d)),
			{Name: "collectives", Run: func(c *xla.Compilation) { collectives.Split(c.Program, asynchronous(d)...) }},
			{Name: "copies", Run: func(c *xla.Compilation) { copies.InsertAfterReads(c.Program, target) }},
			{Name: "narrow", Run: func(c *xla.Compilation) { propagateBF16(c.Program, target) }},
			{Name: "offload", Run: func(c *xla.Compilation) { offload.Run(c.Program, target) }},
			{Name: "schedule", OnFused: true, Run: func(c *xla.Compilation) { schedule.Run(c.Program, target, scheduling(d)) }},
			{Name: "trim", Run: func(c *xla.Compilation) { copies.Trim(c.Program, target) }},
			rematStage(d),
			{Name: "fastmem", Run: func(c *xla.Compilation) { assignVMEM(c.Program, target) }},
		},
		Assignment:    assign.Policy{Strategies: assignments, Enough: d.Usable - arrivalMargin},
		Code:          codeSize,
		Uncertainties: uncertainties,
	}
}

// assignments are tried in the order in which the compiler logs them.
var assignments = []assign.Strategy{
	{ByArrival: true, Pack: assign.FastMerge},
	{ByArrival: true, Pack: assign.FastSplit},
	{Pack: assign.Spatial},
	{Pack: assign.Temporal},
}

// arrivalMargin is the memory that must stay free for the compiler to try no further: see RunAssignBuffersWithFallback.
const arrivalMargin = 5 << 29

// asynchronous lists the collectives that run beside other work. An all-gather or an all-reduce does so only inside one kernel,
// unless a SparseCore takes it over.
func asynchronous(d *device.Device) []graph.Op {
	kinds := []graph.Op{graph.OpAllToAll, graph.OpCollectivePermute}
	if usesSparseCore[d.Chip.Name] {
		kinds = append(kinds, graph.OpAllGather, graph.OpAllReduce, graph.OpReduceScatter)
	}
	return kinds
}

// usesSparseCore says where the compiler hands collectives and copies to the SparseCores without being asked.
var usesSparseCore = map[string]bool{"v7x": true}

// scheduling takes times from the roofline and the links. The latency of a link is an estimate, and only has to be short.
func scheduling(d *device.Device) schedule.Strategy {
	return schedule.Strategy{DelaysFills: true, Latencies: &schedule.Latencies{
		LinkLatency: 10e-6, LinkBandwidth: d.RingBandwidth(), MatmulShare: 1, PermutesOverlap: true,
	}}
}

var expansions = expand.Rules{
	graph.OpTopK:            expand.TopK(hasTopKKernel),
	graph.OpFFT:             expand.ProductFFT,
	graph.OpGather:          expand.DenseGather,
	graph.OpScatter:         expand.DenseScatter,
	graph.OpCholesky:        expand.BlockedSolve,
	graph.OpTriangularSolve: expand.BlockedSolve,
	graph.OpDot:             expand.ComplexDot,
	graph.OpScaledDot:       expand.ScaledDot,
}

// hasTopKKernel is from a sweep, which found a kernel where the rows are 128 and 256 times k, and a sort at 64 and below.
func hasTopKKernel(x *graph.Shape, k int64) bool { return k <= x.Dims[x.Rank()-1]/128 }
