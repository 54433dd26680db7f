package render

import (
	"fmt"
	"slices"
	"strings"

	"github.com/memplan/memplan/internal/base/units"
	"github.com/memplan/memplan/planner"
)

// noun is what to call the length of an axis.
func noun(a *planner.Axis) string {
	if a.IsBatch {
		return "batch"
	}
	return "length"
}

// shared spells a length, and each device's part of it.
func shared(length int64, a *planner.Axis) string {
	if a.Devices == 1 {
		return units.Count(length)
	}
	perDevice := units.Count(length / a.Devices)
	return fmt.Sprintf("%s (%s on each of %s devices)", units.Count(length), perDevice, units.Count(a.Devices))
}

func (p *Page) axis(a *planner.Axis) {
	if a.Length == 0 {
		return
	}
	what := "The batch"
	if !a.IsBatch {
		what = "The axis " + a.Name
	}
	p.say(faint.f("%s is %s, in %s.", what, shared(a.Length, a), few(a.Arguments)))
}

// Batches gives the largest batch on one device, and the table that it rests on.
func (p *Page) Batches(b *planner.Batches) {
	p.largestBatch(b)
	if len(b.Table) == 0 {
		p.say(plain.of(b.Reason))
		p.warn(b.Warnings)
		return
	}
	switch {
	case b.Incomplete:
		p.say(caution.of(unsized))
	case b.Safe > 0:
		p.line(strong.f("Use %s.", shared(b.Recommended, b.Axis)),
			plain.f(" Up to %s fits over the whole likely range.", units.Count(b.Safe)))
	case b.Max > 0:
		p.say(caution.of("It is close: even the smallest may not fit, at the top of its likely range."))
	}
	isLargest := func(row planner.BatchRow) bool { return row.Batch == b.Max }
	if i := slices.IndexFunc(b.Table, isLargest); i >= 0 && b.Table[i].Peak > b.Capacity {
		p.say(plain.f("The largest asks for %s, and fits only because XLA recomputes arrays, which costs %s.",
			units.Format(b.Table[i].Peak), rematCost(b.Table[i].RematTime)))
	}
	if b.Compiler != "" {
		p.say(plain.of(proof(b)))
	}
	if b.Reason != "" {
		p.say(plain.of(b.Reason))
	}
	p.axis(b.Axis)
	if b.Shared != nil {
		p.say(plain.f("The limit is set by %s.", b.Module))
		p.shared(b.Shared, b.SharedBytes)
	}
	p.line()
	p.batchTable(b)
	p.line()
	if slices.ContainsFunc(b.Table, func(row planner.BatchRow) bool { return isRecomputed(row) && row.Peak <= b.Capacity }) {
		p.say(faint.of("XLA goes by a rough count of its own, so it also recomputes in some that would fit, and can even add memory."))
	}
	if sentence := BatchGrowth(b); sentence != "" {
		p.say(plain.of(sentence))
	}
	p.warn(b.Warnings)
}

// BatchGrowth says what one more example adds, or is "" if the table has too few rows to tell. It offers a fixed cost
// and a slope only if they give every row. Tiles and fusions often bend the line, and it then names the rows it joins.
func BatchGrowth(b *planner.Batches) string {
	if len(b.Table) < 2 {
		return ""
	}
	adds := "one more adds " + units.Format(b.PerExample) + " on each device"
	if slices.ContainsFunc(b.Table, isRecomputed) {
		adds += " to what it asks for"
	}
	strays := func(row planner.BatchRow) bool {
		miss := b.Fixed + row.Batch*b.PerExample - row.Peak
		return max(miss, -miss) > max(row.Peak/20, b.Capacity/100)
	}
	if !slices.ContainsFunc(b.Table, strays) {
		return fmt.Sprintf("The fixed cost is %s, and %s.", units.Format(b.Fixed), adds)
	}
	const uneven = "Memory does not grow evenly, so go by the table."
	for i, from := range b.Table {
		for _, to := range slices.Backward(b.Table[i+1:]) {
			if (to.Peak-from.Peak)/(to.Batch-from.Batch) == b.PerExample {
				between := units.Count(from.Batch) + " to " + units.Count(to.Batch)
				return fmt.Sprintf("%s On average from %s, %s.", uneven, between, adds)
			}
		}
	}
	return uneven
}

func isRecomputed(row planner.BatchRow) bool { return row.Compiled != row.Peak }

// proof says what the real compiler showed.
func proof(b *planner.Batches) string {
	shown := "does not fit even the smallest"
	if b.Max > 0 {
		shown = "fits " + units.Count(b.Max)
		if i := slices.IndexFunc(b.Table, func(row planner.BatchRow) bool { return row.Batch > b.Max }); i >= 0 {
			shown += ", and not " + units.Count(b.Table[i].Batch)
		}
	}
	return fmt.Sprintf("The compiler (%s) %s. It was asked about the rows that say \"compiled\".", b.Compiler, shown)
}

func (p *Page) largestBatch(b *planner.Batches) {
	what, peak, capacity := noun(b.Axis), units.Format(b.Peak), units.Format(b.Capacity)
	switch {
	case len(b.Table) == 0:
		p.line(bad.of("No batch fits"), plain.f(" on %s: it needs ", b.Device), strong.of(peak), plain.f(" of %s.", capacity))
	case b.Max == 0:
		smallest := units.Count(b.Table[0].Batch)
		p.line(bad.f("No %s fits", what), plain.f(" on %s: even %s needs ", b.Device, smallest),
			strong.of(peak), plain.f(" of %s.", capacity))
	case b.Incomplete:
		largest := shared(b.Max, b.Axis)
		p.line(plain.f("The largest %s that ", what), caution.of("may fit"),
			plain.f(" on %s is %s: the part that could be sized needs %s of %s.", b.Device, largest, peak, capacity))
	default:
		p.line(plain.f("The largest %s on %s is ", what, b.Device), good.of(shared(b.Max, b.Axis)),
			plain.f(", which needs %s of %s.", peak, capacity))
	}
}

func (p *Page) batchTable(b *planner.Batches) {
	barLength := 20
	if slices.ContainsFunc(b.Table, isRecomputed) {
		barLength = 8 // to make room for one more column
	}
	var rows [][]span
	for _, row := range b.Table {
		ink := accent
		if row.Over {
			ink = bad
		}
		var asked span
		if isRecomputed(row) {
			asked = plain.of(units.Format(row.Peak))
		}
		rows = append(rows, []span{
			plain.of(units.Count(row.Batch)), plain.of(units.Format(row.Compiled)), asked,
			plain.of(units.Format(row.Padding)),
			ink.of(bar(min(row.Compiled, b.Capacity), b.Capacity, barLength)), faint.of(rowNotes(b, row)),
		})
	}
	p.table([]column{
		{title: noun(b.Axis), right: true}, {title: "peak", right: true}, {title: "asks for", right: true},
		{title: "padding", right: true}, {}, {least: 10},
	}, rows)
}

func rowNotes(b *planner.Batches, row planner.BatchRow) string {
	var notes []string
	for i, n := range []int64{b.Batch, b.Recommended, b.Safe, b.Max} {
		if n == row.Batch {
			notes = append(notes, []string{"the file's", "use this", "safe", "largest"}[i])
		}
	}
	if row.Exact {
		notes = append(notes, "compiled")
	}
	if row.Over {
		notes = append(notes, "does not fit")
	} else if isRecomputed(row) {
		notes = append(notes, "recomputed: "+percent(row.RematTime)+" time")
	}
	return strings.Join(notes, ", ")
}

// CompareBatches gives the largest batch on each of several devices.
func (p *Page) CompareBatches(list []*planner.Batches) {
	var rows [][]span
	count := func(n int64) span {
		if n == 0 {
			return bad.of("none")
		}
		return plain.of(units.Count(n))
	}
	for _, b := range list {
		rows = append(rows, []span{
			plain.of(b.Device), plain.of(units.Format(b.Capacity)),
			count(b.Max), count(b.Safe), count(b.Recommended), plain.of(units.Format(b.PerExample)),
		})
	}
	if list[0].Incomplete {
		p.say(caution.of(unsized + " No batch is known to be safe."))
		p.line()
	}
	p.table([]column{
		{title: "device"}, {title: "usable", right: true}, {title: "largest " + noun(list[0].Axis), right: true},
		{title: "safe", right: true}, {title: "use", right: true}, {title: "one more adds", right: true},
	}, rows)
	p.line()
	p.axis(list[0].Axis)
	p.say(faint.of("Add --device NAME for the figures behind one row."))
	p.warn(commonWarnings(list))
}

// commonWarnings gives those that hold for every device.
func commonWarnings(list []*planner.Batches) (common []string) {
	for _, warning := range list[0].Warnings {
		lacksIt := func(b *planner.Batches) bool { return !slices.Contains(b.Warnings, warning) }
		if !slices.ContainsFunc(list, lacksIt) && !slices.Contains(common, warning) {
			common = append(common, warning)
		}
	}
	return common
}
