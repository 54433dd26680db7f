package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/memplan/memplan/internal/base/units"
	"github.com/memplan/memplan/planner"
)

// Shardings gives the chosen slice and mesh, the others in a table, and the code to paste.
func (p *Page) Shardings(s *planner.Shardings) {
	first := s.Plans[0]
	needs := plain.f(": %s of %s on each device, for a batch of %s.",
		units.Format(first.Compiled), units.Format(first.Capacity), units.Count(s.Batch))
	if first.Fits {
		p.line(outcome(&planner.Result{Verdict: first.Verdict}), plain.of(" on "), strong.of(first.Slice), needs)
	} else {
		p.line(bad.of("No plan fits"), plain.of("; the nearest is "), strong.of(first.Slice), needs)
	}
	if first.Fits && first.Peak > first.Capacity {
		p.say(plain.f("It asks for %s, and fits only because XLA recomputes arrays.", units.Format(first.Peak)))
	}
	if sentence := againstCurrent(s.Plans); sentence != "" {
		p.say(plain.of(sentence))
	}
	if first.Compiler != "" {
		p.say(faint.f("The compiler (%s) gave this figure.", first.Compiler))
	}
	if s.Interrupted {
		p.say(caution.of("The search was interrupted, so there may be a better plan."))
	}
	p.line()
	var rows [][]span
	for _, plan := range s.Plans {
		kinds := strings.Join(plan.Kinds, ", ")
		if plan.Current {
			kinds = "as it is"
		}
		verdict := outcome(&planner.Result{Verdict: plan.Verdict})
		verdict.text = strings.ToLower(verdict.text)
		rows = append(rows, []span{
			plain.of(plan.Slice), plain.of(cmp.Or(meshText(plan, " "), "none")), plain.of(units.Format(plan.Compiled)), verdict,
			plain.of(duration(plan.StepSeconds)), plain.f("%.0f%%", 100*plan.LinkShare), faint.of(kinds),
		})
	}
	p.table([]column{
		{title: "slice"}, {title: "mesh"}, {title: "memory", right: true}, {},
		{title: "step", right: true}, {title: "on links", right: true}, {title: "split by"},
	}, rows)
	p.say(faint.of("The times are from a roofline in which no collective overlaps work. They rank the plans, and forecast no step."))
	if first.Code != "" {
		p.line()
		for line := range strings.Lines(first.Code) {
			p.line(spaces(4), accent.of(strings.TrimSuffix(line, "\n")))
		}
	} else if !first.Current && first.Devices > 1 {
		p.say(plain.f("Trace the program again with %s; memplan check --mesh %s estimates it.",
			meshText(first, " and "), meshText(first, ",")))
	}
	if !first.Fits {
		p.line()
		p.line(strong.of("What each device holds"))
		p.makeup(s.After)
		p.line()
		p.buffers(s.After)
	}
	if s.Further != nil {
		p.line()
		outcome := map[bool]string{true: "which fits", false: "which is still over"}[s.Further.Fits]
		p.say(plain.f("On top of that, memplan fit reaches %s, %s. %s", units.Format(s.Further.Compiled), outcome, s.Further.Summary))
	}
	p.warn(s.Warnings)
}

// againstCurrent says how the first plan compares with the program's own, if that is among them.
func againstCurrent(plans []*planner.Sharding) string {
	i := slices.IndexFunc(plans, func(plan *planner.Sharding) bool { return plan.Current })
	switch {
	case i < 0:
		return ""
	case i == 0:
		return "No other plan does better than the program's own."
	}
	own := plans[i]
	return fmt.Sprintf("As it is, on %s, the program needs %s, and about %s for a step against %s.",
		own.Slice, units.Format(own.Compiled), duration(own.StepSeconds), duration(plans[0].StepSeconds))
}

func meshText(plan *planner.Sharding, between string) string {
	var sizes []string
	for _, name := range plan.Axes {
		sizes = append(sizes, fmt.Sprint(name, "=", plan.Mesh[name]))
	}
	return strings.Join(sizes, between)
}

// duration keeps about two digits, which is as much as a roofline is good for.
func duration(seconds float64) string {
	switch d := time.Duration(seconds * float64(time.Second)); {
	case d >= time.Second:
		return fmt.Sprintf("%.1f s", seconds)
	case d >= 10*time.Millisecond:
		return fmt.Sprintf("%.0f ms", seconds*1e3)
	}
	return fmt.Sprintf("%.2g ms", seconds*1e3)
}

// suggestShard names that command if the arguments take half of a device or more.
func (p *Page) suggestShard(r *planner.Result) {
	if r.Arguments >= r.Capacity/2 && r.Fetches == nil && !r.Executor {
		p.say(plain.f("The weights and other arguments alone take %s. memplan shard finds a slice, and a way to split them over it.",
			units.Format(r.Arguments)))
	}
}
