package render

import (
	"fmt"
	"math"
	"strings"

	"github.com/memplan/memplan/internal/base/units"
	"github.com/memplan/memplan/internal/ir/source"
	"github.com/memplan/memplan/planner"
)

// Plan gives the proposals in order, the curve of memory against compute, and what is left if none fits.
func (p *Page) Plan(plan *planner.Plan) {
	p.planVerdict(plan)
	if sentence := recomputing(plan.After); sentence != "" && plan.Fits && len(plan.Proposals) == 0 {
		p.say(plain.of(sentence))
	}
	if plan.Interrupted {
		p.say(caution.of("The search was interrupted, so there may be a better plan."))
	}
	if plan.Compiler != "" {
		p.say(faint.f("The compiler (%s) gave these figures, and the first proposal's. The others are predicted.", plan.Compiler))
	}
	if plan.Fits && isClose(plan.After) {
		high, orExact := units.Format(plan.High), ""
		if plan.Compiler == "" && !plan.After.Executor {
			orExact = ", and --exact asks the compiler itself"
		}
		p.say(caution.f("It is close: it may need up to %s. A lower --memory gives a plan with more room%s.", high, orExact))
	}
	if plan.SmallestDevice != "" && !plan.Incomplete {
		p.say(plain.f("The smallest device that would hold that is %s.", plan.SmallestDevice))
	}
	if plan.SmallestMesh != nil && !plan.Incomplete {
		p.mesh(plan.SmallestMesh)
	}
	for _, sentence := range plan.NotTried {
		for line := range strings.Lines(sentence) {
			p.say(caution.of(strings.TrimSpace(line)))
		}
	}
	for i, proposal := range plan.Proposals {
		p.line()
		p.proposal(i+1, proposal, plan)
	}
	if len(plan.Curve) > 1 {
		p.line()
		p.curve(plan)
	}
	if !plan.Fits {
		p.line()
		p.line(strong.of("What remains"))
		p.makeup(plan.After)
		p.line()
		p.buffers(plan.After)
		p.suggestShard(plan.After)
	}
	p.warn(plan.Warnings)
}

func (p *Page) planVerdict(plan *planner.Plan) {
	before, peak, capacity := units.Format(plan.Before), units.Format(plan.Compiled), units.Format(plan.Capacity)
	on := plain.f(" on %s: ", plan.Device)
	switch {
	case plan.Incomplete && plan.Compiled <= plan.Capacity:
		p.line(caution.of("It may fit"), on, plain.f("the part that could be sized needs %s of %s.", peak, capacity))
	case plan.Fits && len(plan.Proposals) == 0:
		p.line(good.of("Fits as it is"), on, plain.f("needs %s of %s.", before, capacity))
	case plan.Fits && plan.Before <= plan.Capacity:
		p.line(good.of("It can fit more surely"), on, plain.f("XLA may bring it to %s by itself, and a change gives ", before),
			strong.of(peak), plain.f(" of %s.", capacity))
	case plan.Fits:
		p.line(good.of("It can fit"), on, plain.f("from %s down to ", before), strong.of(peak), plain.f(" of %s.", capacity))
	default:
		outcome := "Nothing makes it fit"
		if plan.NotTried != nil {
			outcome = "Nothing that was tried makes it fit"
		}
		over := plain.f(", which is %s over.", units.Format(max(plan.Compiled-plan.Capacity, 0)))
		p.line(bad.of(outcome), on, plain.f("from %s, the nearest is ", before), strong.of(peak), over)
	}
}

func percent(share float64) string {
	if math.Abs(share) < 0.005 {
		return "+0%"
	}
	return fmt.Sprintf("%+.0f%%", 100*share)
}

func (p *Page) proposal(number int, proposal *planner.Proposal, plan *planner.Plan) {
	verdict := fits(plan.Incomplete)
	switch {
	case !proposal.Fits:
		verdict = bad.f("%s over", units.Format(max(proposal.Compiled-plan.Capacity, 0)))
	case proposal.Verdict == planner.ProbablyFits:
		verdict = caution.f("probably fits (up to %s)", units.Format(proposal.High))
	}
	p.line(strong.f("%d. %s: %s", number, proposal.Kind, units.Format(proposal.Compiled)), plain.of(", "), verdict,
		plain.f("; %s FLOPs, about %s time", percent(proposal.ExtraFLOPs), percent(proposal.ExtraTime)))
	p.paragraph(spaces(3), plain.of(proposal.Summary))
	if asks := units.Format(proposal.Peak); proposal.Fits && proposal.Peak > plan.Capacity {
		p.paragraph(spaces(3), faint.f("It then asks for %s, and XLA recomputes arrays to fit. The costs include that.", asks))
	}
	if number == 1 && len(plan.Proposals) > 1 {
		p.paragraph(spaces(3), faint.of(plan.Reason))
	}
	if !proposal.KeepsResults && proposal.Batch == 0 {
		p.paragraph(spaces(3), caution.of("This changes the results."))
	}
	if proposal.InSource {
		p.code(proposal.Edits)
	} else {
		p.paragraph(spaces(3),
			faint.of("No edit of the source gives just this. The first plan runs with apply() in Python, and -o writes it."))
	}
}

// code shows what there is to paste for some edits, each sample once.
func (p *Page) code(edits []planner.Edit) {
	shown := map[string]bool{"": true}
	for _, edit := range edits {
		if shown[edit.Code] {
			continue
		}
		shown[edit.Code] = true
		p.line()
		if edit.Source != "" && len(edits) > 1 {
			p.line(spaces(7), faint.of("# "+source.Brief(edit.Source)))
		}
		for line := range strings.Lines(edit.Code) {
			p.line(spaces(7), accent.of(strings.TrimSuffix(line, "\n")))
		}
	}
}

// curve shows a few evenly spread points of the curve, with both its ends.
func (p *Page) curve(plan *planner.Plan) {
	const most, width = 8, 30
	p.line(strong.of("Memory against added compute"))
	whole := bad.of(bar(plan.Before, plan.Before, width))
	rows := [][]span{{plain.of(units.Format(plan.Before)), whole, {}, {}, faint.of("as it is")}}
	n := len(plan.Curve)
	for i := range min(n, most) {
		point, ink := plan.Curve[i*(n-1)/(min(n, most)-1)], accent
		if !point.Fits {
			ink = bad
		}
		rows = append(rows, []span{
			plain.of(units.Format(point.Compiled)), ink.of(bar(point.Compiled, plan.Before, width)),
			plain.of(percent(point.ExtraFLOPs)), plain.of(percent(point.ExtraTime)), faint.of(point.Kind),
		})
	}
	p.table([]column{{title: "peak", right: true}, {}, {title: "FLOPs", right: true}, {title: "time", right: true}, {}}, rows)
}
