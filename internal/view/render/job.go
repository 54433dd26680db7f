package render

import (
	"cmp"
	"slices"

	"github.com/memplan/memplan/internal/base/units"
	"github.com/memplan/memplan/internal/explain/job"
	"github.com/memplan/memplan/planner"
)

// Job gives the verdict on a script, its programs, and what fills the memory while the largest runs.
func (p *Page) Job(r *job.Report) {
	worst, on := r.Worst(), plain.f(" on %s: ", cmp.Or(r.Slice, r.Device))
	needs := plain.f("%s of %s", units.Format(r.Need), units.Format(r.Capacity))
	switch leak := r.Leak; {
	case worst == nil:
		p.line(caution.of("No large program was seen"), on, plain.of("there is nothing to judge."))
	case leak != nil:
		p.line(bad.f("Fails at step %s", units.Count(leak.FailsAt)), on, plain.of("it starts with "), needs, plain.of(", and grows."))
		p.say(plain.f("Each call of %s leaves %s more on the device: the %s from %s is kept. Let it go before then, "+
			"or keep a NumPy copy in its place.",
			leak.Function, units.Format(leak.Growth), leak.Shape, cmp.Or(shortPath(leak.Source), "an unknown line")))
	case r.Failed && r.Verdict == planner.Unknown:
		p.line(caution.of("No verdict"), on, plain.of("the script failed. Until then it needed "), needs,
			plain.f(", in %s.", worst.Function))
	default:
		p.line(outcome(&planner.Result{Verdict: r.Verdict}), on, plain.of("the job needs "), needs, plain.f(", in %s.", worst.Function))
		p.say(faint.f("Likely %s to %s.", units.Format(r.Low), units.Format(r.High)))
	}
	p.say(faint.of(r.Stopped))
	if len(r.Skipped) > 0 {
		p.say(faint.f("To protect your files, memplan skipped these: %s.", few(r.Skipped)))
	}
	if worst == nil {
		p.warn(r.Warnings)
		return
	}
	p.line()
	p.jobPrograms(r)
	if worst.HeldBytes >= worst.Need/100 {
		p.line()
		p.held(worst)
	}
	p.line()
	p.line(strong.of(worst.Function + " itself"))
	if sentence := recomputing(worst.Result); sentence != "" {
		p.say(plain.of(sentence))
	}
	p.makeup(worst.Result)
	p.line()
	p.buffers(worst.Result)
	if !r.Fits && worst.File == "" && r.Leak == nil {
		p.say(faint.of("--save FOLDER keeps the programs, for memplan fit, batch, shard and report."))
	}
	p.warn(slices.Concat(r.Warnings, worst.Warnings))
}

func (p *Page) jobPrograms(r *job.Report) {
	// A sharded model's initializer is compiled for each weight. Of so many with one name, only the one that needs most is shown.
	const mostAlike = 4
	counts, largest := map[string]int{}, map[string]*job.Checked{}
	for _, c := range r.Programs {
		if counts[c.Function]++; largest[c.Function] == nil || c.Need > largest[c.Function].Need {
			largest[c.Function] = c
		}
	}
	var rows [][]span
	for _, c := range r.Programs {
		name, ink := c.Function, plain
		if counts[name] > mostAlike {
			if c != largest[name] {
				continue
			}
			name += ", the largest of " + units.Count(counts[name])
		}
		if c.IsOp {
			name += ", outside any jit"
		}
		if c.Need > r.Capacity {
			ink = bad
		}
		rows = append(rows, []span{
			plain.of(name), plain.of(units.Format(c.Compiled)), plain.of(units.Format(c.HeldBytes)),
			ink.of(units.Format(c.Need)), faint.of(c.File),
		})
	}
	p.table([]column{
		{title: "program"}, {title: "itself", right: true}, {title: "held beside it", right: true}, {title: "in all", right: true}, {},
	}, rows)
}

func (p *Page) held(c *job.Checked) {
	const shown = 6
	p.line(strong.of("Held beside " + c.Function))
	var rows [][]span
	for _, held := range c.Held[:min(len(c.Held), shown)] {
		rows = append(rows, []span{
			plain.of(units.Format(held.Bytes)), plain.f("%s ×", units.Count(held.Count)), plain.of(held.Shape),
			faint.of(shortPath(held.Source)),
		})
	}
	if len(c.Held) > shown {
		rows = append(rows, []span{plain.of(units.Format(job.Total(c.Held[shown:]))), {}, faint.of("smaller"), {}})
	}
	p.table([]column{{title: "total", right: true}, {right: true}, {title: "largest kind"}, {title: "made at"}}, rows)
}
