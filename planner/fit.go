package planner

import (
	"context"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/fit/loops"
	fitsearch "github.com/memplan/memplan/internal/fit/search"
	"github.com/memplan/memplan/internal/ir/export"
	"github.com/memplan/memplan/internal/whatif"
	"github.com/memplan/memplan/internal/xla"
	"github.com/memplan/memplan/internal/xla/pass/partition"
)

// FitOptions are those of [Fit]. The zero value is ready to use.
type FitOptions struct {
	Options
	// Only, if not empty, lists the kinds of change to consider, such as "remat", "chunk", "offload" and "batch".
	Only []string
	// Progress, if not nil, is told how many changes have been measured, and the least memory of any.
	Progress func(measured int, least int64)
}

// Fit looks for the cheapest change that makes an unoptimized program fit a device. It prefers one that keeps the
// results, and cuts the batch last. It counts on the compiler's own rematerialization where the whole range then fits.
// If ctx ends first, it gives the best that it has found.
func Fit(ctx context.Context, p *graph.Program, d Device, options FitOptions) (_ *Plan, err error) {
	kinds := fitsearch.Kinds()
	for _, kind := range options.Only {
		if !slices.Contains(kinds, kind) {
			return nil, fmt.Errorf("%q is no kind of change; choose from %s", kind, strings.Join(kinds, ", "))
		}
	}
	switch d = d.For(p); {
	case d.model == nil:
		return nil, errNoDevice
	case d.Capacity == 0:
		return nil, fmt.Errorf("%s has no limit of its own, so everything fits; give it one with --memory", d.Name)
	}
	defer guard("fit", &err)
	p, assumed, err := whatIf(p, options.Options)
	if err != nil {
		return nil, err
	}
	candidates, err := prepare(p, d)
	if err != nil {
		return nil, err
	}
	loops.BareStacks(candidates.program)
	unclear := sync.OnceValue(func() error {
		_, err := chosenAxis(whatif.NewMap(candidates.program), options.Axis)
		return err
	})
	search := func(budget int64) (*fitsearch.Answer, error) {
		return fitsearch.Run(ctx, fitsearch.Question{
			Program:   candidates.program,
			Device:    d.model,
			Budget:    budget,
			Estimate:  candidates.measure,
			Most:      candidates.most,
			HasMargin: d.budgeted,
			Resizer:   fitResizer{d.WithCapacity(budget), options.Axis, unclear},
			Only:      options.Only,
			Progress:  options.Progress,
		})
	}
	answer, before, after, err := searchAndCheck(ctx, p, d, options.Compiler, search)
	if err != nil {
		return nil, err
	}
	plan := newPlan(answer, before, after, d, ctx.Err() != nil)
	plan.Warnings = append(plan.Warnings, assumed...)
	hasOwnSizes := options.Batch == 0 && len(options.Mesh) == 0
	if hasOwnSizes {
		plan.Program = answer.Chosen().Writable
	}
	// XLA does not take a shard_map inlined, and hlo.Write prints a program just as it is.
	if plan.Program != nil && partition.HasManualPart(plan.Program) {
		if plan.Program, err = export.Prepare(plan.Program); err != nil {
			plan.Warnings = append(plan.Warnings, err.Error())
		}
	}
	return plan, nil
}

// searchAndCheck gives a search's answer, with the estimates of the program as it is and with the chosen option.
// With the real compiler, those are its figures. If it needs a tenth more than the model said, the search is run again
// with a tenth less, until the two agree that the option fits.
func searchAndCheck(
	ctx context.Context, p *graph.Program, d Device, compiler xla.Compiler, search func(budget int64) (*fitsearch.Answer, error),
) (answer *fitsearch.Answer, before, after *Result, err error) {
	const mostRounds = 5
	if before, err = Estimate(p, d, Options{Compiler: compiler}); err != nil {
		return nil, nil, nil, err
	}
	after = before
	budget := int64(math.MaxInt64)
	for round := 1; ; round++ {
		if !after.Fits || after.Verdict == ProbablyFits && after.needsRemat() {
			room := float64(d.Capacity - after.codeRoom[0])
			if compiler != nil {
				room *= float64(after.Predicted) / float64(after.Compiled)
			}
			budget = min(int64(room), budget-budget/100)
		}
		if answer, err = search(budget); err != nil {
			return nil, nil, nil, err
		}
		chosen := answer.Chosen()
		if chosen == answer.Original {
			return answer, before, before, nil
		}
		if ctx.Err() != nil {
			compiler = nil
		}
		if after, err = Estimate(chosen.Program, d, Options{Compiler: compiler}); err != nil {
			return nil, nil, nil, err
		}
		if after.Fits || compiler == nil || !answer.Fits(chosen) || round == mostRounds {
			return answer, before, after, nil
		}
	}
}
