// Package logs finds the reports of memory failures in a log. It reads figures, and draws no conclusions.
//
// A log arrives wrapped, quoted, escaped, coloured and prefixed. Its white space is the least reliable part of it,
// so the cleaner drops all of it, and the readers match phrases in what is left. A report then reads the same on one
// line, or wrapped in the middle of a number. Each reader is a list of phrases, and what each adds to a [Report].
//
// A log is never held whole: only a window of text for each process that writes to it.
package logs

import (
	"cmp"
	"maps"

	"github.com/memplan/memplan/graph"
)

// Kind is the form of a report.
type Kind int

// The kinds of report, the most telling first.
const (
	TPUCompile Kind = iota
	SparseCore
	// BaseLimit is a program whose arguments and results are over a GPU's limit by themselves.
	BaseLimit
	XLAGPU
	BFC
	TPURun
	// ServerStart and KVCache are the checks that a server makes before it serves.
	ServerStart
	KVCache
	PyTorch
	MPS
	CuPy
	// Startup is a card with no room for a context, and Library one with none for what is allocated beside the pool.
	Startup
	Library
	Pinned
	NumPy
	Julia
	BadAlloc
	Killed
	// Driver is the GPU driver's bare error, which many of the other reports quote.
	Driver
	// Remat and the rest are not failures: three warnings, and the summary of a program that compiled.
	Remat
	Backoff
	Retried
	Compiled
)

// The memory spaces. A GPU's own memory is HBM.
const (
	HBM  = "hbm"
	Host = "host"
)

// Figure names a count of bytes that a report may state.
type Figure int

// The figures.
const (
	Used Figure = iota
	Limit
	Requested
	Free
	// Contiguous is the largest free block.
	Contiguous
	// Unclaimed is the part of Limit that the allocator has not taken from the device.
	Unclaimed
	// Total is all that a program needs, and the next six are its parts.
	Total
	Reserved
	Program
	Arguments
	Outputs
	Constants
	Temporaries
	// Padding and Gaps are parts of Temporaries: inside the buffers, and between them.
	Padding
	Gaps
	// Shared is the part of Outputs that reuses Arguments.
	Shared
	// Allocated is what live tensors hold, Cached what the allocator holds beyond that, and Own what the process holds.
	Allocated
	Cached
	Own
	// Target is what rematerialization aimed for, and Reached what it got.
	Target
	Reached
	// Allowed is the cap that a process has set itself.
	Allowed
	// Sparse is the part of Used that is for a TPU's SparseCores.
	Sparse
)

// Report is what a log states about one failure.
type Report struct {
	Kind  Kind
	Space string
	// Figures has only those that the log states.
	Figures map[Figure]int64
	// Op, Shape and Module say what failed, and Allocator where.
	Op, Module, Allocator string
	Shape                 *graph.Shape
	// Buffers are the compiler's list of the largest.
	Buffers []Buffer
	// Slots says that Buffers are places in memory, which are not all in use at once.
	Slots bool
	// Loading says that the request is for a program, not an array.
	Loading bool
	// Misnamed says that the message calls Used the temporaries.
	Misnamed bool
	// Tuning says that the request is the autotuner's, and Copying that it is for an array from the host.
	Tuning, Copying bool
	// Nameless says that the allocator knew of no op, as when XLA asks.
	Nameless bool
	// By is the library that asked, or whatever killed the process.
	By string
	// Map is the allocator's picture of its pool, or nil.
	Map *Map
	// Tokens is the length that a server must hold, and TokensFit the length that it can.
	Tokens, TokensFit int64
	// Bins and Sizes count an allocator's chunks in use: by power of two, and by exact size.
	Bins, Sizes []Chunks
	// Processes are the bytes that each process holds on the device.
	Processes []int64
	// Frames are the calls in Julia's stack, innermost first.
	Frames []string

	// section is the part of the report that is being read.
	section section
	// inEntry says that the last of Buffers is being read.
	inEntry bool
}

// Buffer is an entry in a compiler's list.
type Buffer struct {
	// Unpadded is 0 if the log does not say.
	Bytes, Unpadded int64
	Shape           *graph.Shape
	// Name is the instruction's, and Op the framework's name for it.
	Name, Op, File string
	Line           int
	// Argument is true of a result too, if it is listed with the arguments.
	Argument, Result, Spill bool
}

// Chunks are blocks of about one size.
type Chunks struct{ Size, Count, Bytes int64 }

// Has reports whether the log states a figure.
func (r *Report) Has(f Figure) bool {
	_, found := r.Figures[f]
	return found
}

// repeats reports whether two reports are of one failure, though either may be cut short.
func (r *Report) repeats(o *Report) bool {
	if r.Kind != o.Kind || r.Space != o.Space {
		return false
	}
	for _, f := range []Figure{Used, Limit, Free, Program} {
		if r.Has(f) && o.Has(f) && r.Figures[f] != o.Figures[f] {
			return false
		}
	}
	if r.Kind == Remat && r.Figures[Reached] != o.Figures[Reached] {
		return false
	}
	return !o.Has(Requested) || r.asksFor(o.Figures[Requested])
}

// asksFor reports whether the request could be for so many bytes. One log prints it rounded in several ways.
func (r *Report) asksFor(bytes int64) bool {
	const chunk = 256
	gap := r.Figures[Requested] - bytes
	return !r.Has(Requested) || max(gap, -gap) < max(chunk, bytes/200)
}

// Restates reports whether r is XLA's error for the request that o, the allocator's warning, is about.
func (r *Report) Restates(o *Report) bool {
	return r.Kind == XLAGPU && o.Kind == BFC && r.Space == o.Space &&
		r.Has(Requested) && r.asksFor(o.Figures[Requested])
}

// Failed reports whether the kind is that of a failure.
func (k Kind) Failed() bool { return k < Remat }

// absorb adds what only o states.
func (r *Report) absorb(o *Report) {
	figures := maps.Clone(o.Figures)
	maps.Copy(figures, r.Figures)
	r.Figures, r.Shape = figures, cmp.Or(r.Shape, o.Shape)
	r.Op, r.Module = cmp.Or(r.Op, o.Op), cmp.Or(r.Module, o.Module)
	r.Allocator, r.Loading, r.Slots = cmp.Or(r.Allocator, o.Allocator), r.Loading || o.Loading, r.Slots || o.Slots
	r.Tuning, r.Copying, r.Nameless = r.Tuning || o.Tuning, r.Copying || o.Copying, r.Nameless || o.Nameless
	r.Misnamed = r.Misnamed || o.Misnamed
	r.By, r.Map, r.TokensFit = cmp.Or(r.By, o.By), cmp.Or(r.Map, o.Map), cmp.Or(r.TokensFit, o.TokensFit)
	r.Buffers, r.Bins, r.Sizes = longer(r.Buffers, o.Buffers), longer(r.Bins, o.Bins), longer(r.Sizes, o.Sizes)
	r.Processes, r.Frames = longer(r.Processes, o.Processes), longer(r.Frames, o.Frames)
}

func longer[T any](a, b []T) []T {
	if len(b) > len(a) {
		return b
	}
	return a
}
