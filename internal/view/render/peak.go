package render

import (
	"maps"
	"slices"
	"strings"

	"github.com/memplan/memplan/internal/base/units"
	"github.com/memplan/memplan/internal/ir/source"
	"github.com/memplan/memplan/planner"
)

// makeup divides the peak into arguments, temporaries, outputs and constants.
func (p *Page) makeup(r *planner.Result) {
	const barLength = 24
	var rows [][]span
	add := func(name string, bytes int64, note string) {
		if bytes > 0 || note != "" {
			share := accent.of(bar(bytes, r.Peak, barLength))
			rows = append(rows, []span{plain.of(name), plain.of(units.Format(bytes)), share, faint.of(note)})
		}
	}
	donated := ""
	if r.Aliased > 0 {
		donated = "and " + units.Format(r.Aliased) + " in donated arguments"
	}
	add("arguments", r.Arguments, argumentRoles(r))
	add("temporaries", r.Temporaries, "")
	add("outputs", r.Outputs-r.Aliased, donated)
	add("constants", r.Constants, "")
	if r.Padding > 0 {
		size, share := plain.of(units.Format(r.Padding)), caution.of(bar(r.Padding, r.Peak, barLength))
		rows = append(rows, []span{plain.of("padding"), size, share, faint.of("is part of the above")})
	}
	for _, space := range slices.Sorted(maps.Keys(r.Spaces)) {
		size := plain.of(units.Format(r.Spaces[space]))
		rows = append(rows, []span{plain.of(space), size, {}, faint.of("is another memory, and not counted")})
	}
	p.table([]column{{}, {right: true}, {}, {least: 10}}, rows)
}

// argumentRoles divides the arguments by what they are to the model. A tiny part is left out, unless it is the data.
func argumentRoles(r *planner.Result) string {
	var roles []string
	add := func(name string, bytes, tiny int64) {
		if bytes > tiny {
			roles = append(roles, name+" "+units.Format(bytes))
		}
	}
	tiny := r.Arguments / 1000
	add("weights", r.Weights, tiny)
	add("optimizer", r.OptimizerState, tiny)
	add("data", r.Data, 0)
	add("cache", r.Cache, tiny)
	return strings.Join(roles, ", ")
}

// buffers lists the largest groups, then the remainder and the unused space, so that the list adds up to the peak.
func (p *Page) buffers(r *planner.Result) {
	const most = 8
	p.line(strong.of("Live at the peak"), faint.f(" (step %s of %s, %s)",
		units.Count(r.PeakStep), units.Count(len(r.Steps)), cut(r.Steps[r.PeakStep].Instr.Name, 40, false)))
	var rows [][]span
	var rest group
	var callers []string
	for i, g := range groups(r.Buffers) {
		isTiny := i > 0 && g.bytes < r.Peak/1000
		if i >= most || isTiny {
			rest.count, rest.bytes = rest.count+g.count, rest.bytes+g.bytes
			continue
		}
		if line := shortPath(source.UserLine(g.first.Origin)); line != "" && !slices.Contains(callers, line) {
			callers = append(callers, line)
		}
		where := plain.of(shortPath(g.source))
		if g.first.Kind != planner.Temporary && g.source == "" {
			where = faint.of(string(g.first.Kind))
		}
		rows = append(rows, []span{
			plain.of(units.Format(g.bytes)), times(g.count), plain.of(brief(g.first.Shape)), expansion(g.bytes, g.unpadded),
			faint.of(growth(g.first.Growth)), where, plain.of(layerAndOp(g.scope, g.op)),
		})
	}
	if rest.count > 0 {
		rows = append(rows, []span{plain.of(units.Format(rest.bytes)), times(rest.count), faint.of("smaller")})
	}
	if r.Unused > 0 {
		rows = append(rows, []span{plain.of(units.Format(r.Unused)), {}, faint.of("allocated but unused")})
	}
	rows = append(rows, []span{strong.of(units.Format(r.Peak)), {}, strong.of("in all")})
	p.table([]column{
		{title: "total", right: true}, {right: true}, {title: "shape", least: 32}, {title: "padded", right: true},
		{title: "grows with"}, {title: "source", least: 18, keepEnd: true}, {title: "layer", least: 12, keepEnd: true},
	}, rows)
	if callers != nil {
		p.say(faint.f("The model is installed code. Your code calls it at %s.", few(callers)))
	}
}
