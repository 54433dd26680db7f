// Package matmul decides how each matrix product runs on a GPU, and what it takes in with it.
//
// A long, narrow product is first cut along its contracted dimension, which adds an array of partial sums.
// Then it becomes either a generated kernel, which reads through the cheap ops before it and writes through
// those after it, or a call to the library, which takes a bias and an activation at most, and needs scratch
// memory. On a real card the autotuner chooses between the two; untuned, the compiler generates the kernel.
package matmul

import (
	"slices"

	"github.com/memplan/memplan/gpu"
	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
)

// tiny is the (m+n)·k below which a product stays a plain loop (xla_gpu_gemm_rewrite_size_threshold).
const tiny = 100

// Workspace is the scratch memory of a call to cuBLASLt before it is tuned (backends/gpu/autotuner/cublaslt.cc).
const Workspace = 4 << 20

// A Release is one of JAX, as far as its generated kernels differ.
type Release int

const (
	// Modelled is 0.10.2.
	Modelled Release = iota
	// Newest is 0.12.1. Its kernels also read through any transpose within an operand's free dimension, and it splits a product
	// into fewer parts if that saves padding.
	Newest
)

// ReleasesDiffer reports whether the two would run some product in different ways.
func ReleasesDiffer(p *graph.Program, card *gpu.Card) bool {
	differ := func(dot *graph.Instr) bool {
		if !isProduct(dot) {
			return false
		}
		readsTurned := len(dot.Attrs.Dot.Batch[0]) == 0 && (isTurned(dot, 0) || isTurned(dot, 1))
		return readsTurned || chooseParts(dot, card, Modelled) != chooseParts(dot, card, Newest)
	}
	return slices.ContainsFunc(ir.Bodies(p), func(c *graph.Computation) bool { return slices.ContainsFunc(c.Instrs, differ) })
}

func isTurned(dot *graph.Instr, side int) bool {
	in, free := dot.Operands[side], ir.FreeDims(dot)[side]
	t := tilingOf(in.Shape)
	for t != nil && (in.Op == graph.OpBitcast || in.Op == graph.OpTranspose || in.Op == graph.OpCopy) {
		t, in = t.above(in, in.Operands[0], noAxis), in.Operands[0]
	}
	return len(free) == 1 && !t.supported(free[0], noAxis) && t.supported(noAxis, free[0])
}

// Generate replaces the dots of a program that has its layouts with generated kernels, or else with library calls.
func Generate(p *graph.Program, card *gpu.Card, release Release) {
	replaceDots(p, func(c *graph.Computation) {
		splitProducts(c, card, release)
		generate(c, release)
		ir.Rewrite(c, hoistBitcasts)
		callLibrary(c, Workspace)
	})
}

// CallLibrary replaces them all with library calls.
func CallLibrary(p *graph.Program) {
	replaceDots(p, func(c *graph.Computation) { callLibrary(c, Workspace) })
}

func replaceDots(p *graph.Program, replace func(*graph.Computation)) {
	for _, c := range ir.Bodies(p) {
		if ir.Has(c, graph.OpDot) {
			ir.Rewrite(c, mergeBatch)
			replace(c)
		}
	}
}

// size is a product's batch, rows, columns and depth.
type size struct{ b, m, n, k int64 }

func sizeOf(dot *graph.Instr) size {
	lhs, rhs, free := dot.Operands[0].Shape.Dims, dot.Operands[1].Shape.Dims, ir.FreeDims(dot)
	return size{
		ir.Product(lhs, dot.Attrs.Dot.Batch[0]), ir.Product(lhs, free[0]), ir.Product(rhs, free[1]),
		ir.Product(lhs, dot.Attrs.Dot.Contracting[0]),
	}
}

func isProduct(in *graph.Instr) bool {
	if in.Op != graph.OpDot || len(in.Operands) != 2 {
		return false
	}
	s := sizeOf(in)
	return (s.m+s.n)*s.k >= tiny
}
