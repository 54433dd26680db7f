// Package exact asks the user's own XLA for a program's buffer assignment, with no chip.
//
// The compiler settles memory in the first few percent of its time, and spends the rest generating code. So it is run in
// a child process with its dump turned on, and stopped once the assignment is there. What comes back is the text of that
// dump, which memplan reads like any other. compiler.py does the work, in whichever Python has JAX; this package builds
// its request, and keeps its answers in a cache.
package exact

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/device"
	"github.com/memplan/memplan/internal/read"
)

//go:embed compiler.py
var compilerSource string

// Compiler is the XLA of one Python.
type Compiler struct {
	// Python is the interpreter's path, or a name to find on PATH.
	Python string
	// Timeout bounds each compile, unless it is 0.
	Timeout time.Duration
	// PlainMesh says that the program's mesh takes the devices in the order of their numbers, and not as jax.make_mesh would.
	PlainMesh bool
	// Cache is the folder for earlier answers, or "" to keep none.
	Cache string
	// Progress, if not nil, is told every second how long the compiler has run, and then 0 when it has ended.
	Progress func(time.Duration)
}

// dump is the scheduled HLO that the compiler made of a program, and its buffer assignment.
type dump struct {
	Module     string `json:"module"`
	Assignment string `json:"assignment"`
	// WithoutTriton says that the program compiled only once every product was given to cuBLAS.
	WithoutTriton bool `json:"without_triton,omitempty"`
}

// Compile compiles HLO or StableHLO text for so many of a device. It also names the compiler's releases and the user's flags.
func (c *Compiler) Compile(ctx context.Context, text string, d *device.Device, devices int64) (*graph.Program, string, error) {
	t, err := targetFor(d, devices)
	if err != nil {
		return nil, "", err
	}
	t.PlainMesh = c.PlainMesh
	compiler, err := c.describe(ctx, t.Platform)
	if err != nil {
		return nil, "", err
	}
	entry := cache(c.Cache).entry(text, t, compiler, compilerSource)
	made := entry.load()
	if made == nil || usersDump() != "" {
		made, err = c.run(ctx, text, t)
		r, isRefused := errors.AsType[*refusal](err)
		if mayBeTriton := isRefused && r.signal != "SIGKILL"; mayBeTriton && t.withoutTriton() {
			if made, err = c.run(ctx, text, t); err == nil {
				made.WithoutTriton = true
			}
		}
		if err != nil {
			return nil, "", err
		}
		entry.store(made)
	}
	if made.WithoutTriton {
		compiler += ", with cuBLAS for every product, since it failed with Triton"
	}
	p, err := read.Compiled(made.Module, made.Assignment)
	if err != nil {
		return nil, "", fmt.Errorf("memplan cannot read what %s wrote, so please report it: %w", compiler, err)
	}
	return p, compiler, nil
}

var dumpFlag = regexp.MustCompile(`--xla_dump_to=(\S+)`)

// usersDump is the folder in which the user's own flags ask for the compiler's dump, or "".
func usersDump() (folder string) {
	for _, match := range dumpFlag.FindAllStringSubmatch(os.Getenv("XLA_FLAGS"), -1) {
		folder = match[1]
	}
	return folder
}

// refusal is the compiler's own error.
type refusal struct {
	text string
	// signal is what ended the compiler, or "".
	signal string
}

// Error gives the first lines, since the rest is usually the program or a stack.
func (r *refusal) Error() string {
	const mostLines, mostRunes = 6, 400
	lines := strings.Split(strings.TrimSpace(r.text), "\n")
	lines = lines[:min(len(lines), mostLines)]
	for i, line := range lines {
		lines[i] = fmt.Sprintf("%.*s", mostRunes, line)
	}
	return "the compiler failed: " + strings.Join(lines, "\n    ")
}

func (c *Compiler) run(ctx context.Context, text string, t *target) (*dump, error) {
	if c.Timeout > 0 {
		var cancel context.CancelFunc
		late := fmt.Errorf("it had not assigned the buffers after %v; give a longer --timeout", c.Timeout)
		ctx, cancel = context.WithTimeoutCause(ctx, c.Timeout, late)
		defer cancel()
	}
	defer c.showProgress()()
	request, err := json.Marshal(map[string]any{"target": t, "length": len(text), "dump_to": usersDump()})
	if err != nil {
		return nil, err
	}
	output, err := c.converse(ctx, string(request)+"\n"+text)
	if ctx.Err() != nil {
		return nil, fmt.Errorf("the compiler was stopped: %w", context.Cause(ctx))
	}
	if err != nil {
		return nil, err
	}
	var answer struct {
		dump
		Error  string `json:"error"`
		Signal string `json:"signal"`
	}
	if err := json.Unmarshal(output, &answer); err != nil {
		return nil, fmt.Errorf("%s printed something other than the compiler's answer: %w", c.Python, err)
	}
	if answer.Error != "" {
		return nil, &refusal{answer.Error, answer.Signal}
	}
	return &answer.dump, nil
}

// converse runs compiler.py. Its input stays open until it ends, since closing that is how it is told to stop.
func (c *Compiler) converse(ctx context.Context, input string) ([]byte, error) {
	scratch, err := os.MkdirTemp("", "memplan-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(scratch) //nolint:errcheck // it is gone already, unless Python was killed
	var stdout, stderr bytes.Buffer
	python := exec.CommandContext(ctx, c.Python, "-B", "-c", compilerSource, scratch)
	lifeline, err := python.StdinPipe()
	if err != nil {
		return nil, err
	}
	python.Stdout, python.Stderr, python.Cancel, python.WaitDelay = &stdout, &stderr, lifeline.Close, 10*time.Second
	if err := python.Start(); err != nil {
		return nil, err
	}
	_, _ = lifeline.Write([]byte(input)) // if Python ends first, Wait says why
	if err := python.Wait(); err != nil {
		return nil, fmt.Errorf("%s failed (%w) %s", c.Python, err, strings.TrimSpace(stderr.String()))
	}
	return stdout.Bytes(), nil
}

func (c *Compiler) showProgress() (stop func()) {
	if c.Progress == nil {
		return func() {}
	}
	began, ticks, done := time.Now(), time.Tick(time.Second), make(chan struct{})
	go func() {
		for {
			select {
			case <-ticks:
				c.Progress(time.Since(began).Round(time.Second))
			case done <- struct{}{}:
				return
			}
		}
	}()
	return func() {
		<-done
		c.Progress(0)
	}
}
