// Package xla does to a program those parts of XLA's work that move memory, and measures the result.
//
// A [Backend] is a table of stages, which take a private copy of the program as far as a schedule, and the rules by
// which its buffers are then assigned. Packages gpu and tpu each fill one in. The stages that they share lie under pass,
// and take a strategy where the two compilers differ. This package runs any table, and never asks which it has.
package xla

import (
	"fmt"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/device"
	"github.com/memplan/memplan/internal/ir/usage"
	"github.com/memplan/memplan/internal/xla/buffer/assign"
	"github.com/memplan/memplan/internal/xla/buffer/live"
	"github.com/memplan/memplan/internal/xla/pass/fuse"
	"github.com/memplan/memplan/internal/xla/pass/partition"
)

// Backend is the compiler for one device. It is a [usage.Runtime].
type Backend struct {
	live.Target
	Stages []Stage
	// Assignment gives the buffers their addresses.
	Assignment assign.Policy

	// Scratch, if not nil, gives the most memory that a library may take while it runs an op, beyond the buffers that
	// are counted. predicted is false if the program came with the compiler's schedule, which shows most workspaces.
	Scratch func(in *graph.Instr, predicted bool) int64
	// Code, if not nil, gives the likely and the greatest size of the code for some steps, where that shares their memory.
	Code func(steps []*graph.Instr) (likely, most int64)
	// Uncertainties are the reasons for which a prediction may be wrong.
	Uncertainties []Uncertainty
}

// A Stage does to a program what one part of the compiler would. Its output is a valid program.
type Stage struct {
	Name string
	Run  func(*Compilation)
	// OnFused says that the stage also runs on a program that came already fused, though with no schedule.
	OnFused bool
	// Alternatives are what the compiler may decide instead, on the real device or in another release.
	Alternatives []Alternative
}

// An Alternative takes the place of a stage. Its decision reaches through the whole program, so the only way to price
// it is to run the later stages again.
type Alternative struct {
	// Matters reports whether it could change this program.
	Matters func(*graph.Program) bool
	Run     func(*Compilation)
	// Doubt is as an Uncertainty's. It is empty for what only the real device settles, and so no compile without one.
	Doubt string
}

// Compilation is a program on its way through the stages, with what they have found that the user should hear of.
type Compilation struct {
	// Program is a private copy with its calls inlined, which the stages change in place.
	Program *graph.Program

	query    usage.Query
	replicas replicas
	unsplit  []partition.Unsplit
	remat    rematerialization
}

// Fuse is the stage that groups ops into kernels.
func Fuse(strategy fuse.Strategy) Stage {
	return Stage{Name: "fuse", Run: func(c *Compilation) {
		fuse.Run(c.Program, strategy)
		if c.query.Meter != nil {
			c.query.Meter.Traffic(c.Program)
		}
	}}
}

// Guard, when deferred, turns a panic in a stage into an error.
func Guard(stage string, err *error) {
	if fault := recover(); fault != nil {
		const format = "the %s stage failed on this program (%v); this is a fault in memplan, so please report it"
		*err = fmt.Errorf(format, stage, fault)
	}
}

// Compiler is the real XLA.
type Compiler interface {
	// Compile gives the scheduled program, with its buffer assignment, that an unoptimized one becomes on so many
	// devices. It also names the compiler's releases and flags.
	Compile(p *graph.Program, d *device.Device, devices int64) (compiled *graph.Program, compiler string, err error)
}
