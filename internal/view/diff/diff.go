// Package diff says what grew between two estimates, and where.
//
// Instruction names change with every edit, so buffers are matched by the line and the layer that made them.
// Numbered layers count as one, and a line that an edit has moved is matched by its place among its neighbours.
// What is compared is what is live at each peak, so the changes add up to the change in the peak.
package diff

import (
	"cmp"
	"maps"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/memplan/memplan/internal/base/units"
)

// Diff is the difference between two snapshots.
type Diff struct {
	Device string `json:"device"`
	Old    int64  `json:"old_bytes"`
	New    int64  `json:"new_bytes"`
	Growth int64  `json:"growth_bytes"`
	// Changes add up to Growth, the largest either way first.
	Changes  []Change `json:"changes"`
	Warnings []string `json:"warnings"`
}

// Change is what one line and layer hold at the two peaks.
type Change struct {
	// Kind is "argument", "unused", or "made" for what the program makes or holds as a constant.
	Kind   string `json:"kind"`
	Source string `json:"source"`
	// Scope has a star for each number that differs among its buffers.
	Scope  string `json:"scope"`
	Old    int64  `json:"old_bytes"`
	New    int64  `json:"new_bytes"`
	Growth int64  `json:"growth_bytes"`
}

// place is where buffers come from, but for the line. A file is known by its name, since checkouts differ.
type place struct{ kind, file, scope string }

// tally is what one line holds in one snapshot.
type tally struct {
	line          int
	source, scope string
	bytes         int64
}

var number = regexp.MustCompile(`\d+`)

// tallies gives, for each place, its lines in order.
func tallies(s Snapshot) map[place][]tally {
	found := map[place][]tally{}
	for _, b := range append(slices.Clip(s.Buffers), Buffer{Kind: "unused", Bytes: s.Unused}) {
		file, line := fileAndLine(b.Source)
		at := place{b.Kind, file, number.ReplaceAllString(b.Scope, "*")}
		if at.kind != "argument" && at.kind != "unused" {
			at.kind = "made" // a temporary may well lie in an output's memory
		}
		byLine := func(t tally, line int) int { return cmp.Compare(t.line, line) }
		i, known := slices.BinarySearchFunc(found[at], line, byLine)
		if !known {
			found[at] = slices.Insert(found[at], i, tally{line: line, source: b.Source, scope: b.Scope})
		}
		t := &found[at][i]
		t.bytes += b.Bytes
		if t.scope != b.Scope {
			t.scope = at.scope
		}
	}
	return found
}

// fileAndLine cuts a source such as src/net.py:10, from any operating system, into net.py and 10.
func fileAndLine(source string) (file string, line int) {
	colon := strings.LastIndexByte(source, ':')
	line, _ = strconv.Atoi(source[colon+1:]) // 0 stands for unknown
	return path.Base(strings.ReplaceAll(source[:max(colon, 0)], `\`, "/")), line
}

// Compare sets two snapshots of one device side by side.
func Compare(before, after Snapshot) *Diff {
	d := &Diff{
		Device: after.Device, Old: before.Peak, New: after.Peak, Growth: after.Peak - before.Peak,
		Changes: []Change{}, Warnings: []string{},
	}
	if before.Basis != after.Basis {
		d.Warnings = append(d.Warnings, "The old figure is "+before.Basis+" and the new one "+after.Basis+
			", so part of the change may be memplan's error.")
	}
	if before.reached() != before.Peak || after.reached() != after.Peak {
		d.Warnings = append(d.Warnings, "These are what the programs ask for. XLA recomputes arrays near the limit, and so goes from "+
			units.Format(before.reached())+" to "+units.Format(after.reached())+".")
	}
	old, fresh := tallies(before), tallies(after)
	places := maps.Clone(old)
	maps.Copy(places, fresh)
	for at := range places {
		for _, p := range match(old[at], fresh[at]) {
			if p.old.bytes != p.fresh.bytes {
				d.Changes = append(d.Changes, p.change(at))
			}
		}
	}
	slices.SortFunc(d.Changes, largestFirst)
	return d
}

// largestFirst orders changes by their size either way. It breaks every tie, since they come from a map.
func largestFirst(a, b Change) int {
	return cmp.Or(
		cmp.Compare(max(b.Growth, -b.Growth), max(a.Growth, -a.Growth)),
		strings.Compare(a.Source, b.Source),
		strings.Compare(a.Scope, b.Scope),
		strings.Compare(a.Kind, b.Kind),
		cmp.Compare(a.Growth, b.Growth),
	)
}

// A pair is one line in both snapshots. A tally is zero if its snapshot lacks the line.
type pair struct{ old, fresh tally }

func (p pair) change(at place) Change {
	scope := cmp.Or(p.fresh.scope, p.old.scope)
	if p.old.scope != "" && p.old.scope != scope {
		scope = at.scope
	}
	return Change{
		Kind: at.kind, Source: cmp.Or(p.fresh.source, p.old.source), Scope: scope,
		Old: p.old.bytes, New: p.fresh.bytes, Growth: p.fresh.bytes - p.old.bytes,
	}
}

// match pairs the lines of one place. If there are as many as before, they are taken to be the same lines,
// which an edit may have moved. Otherwise they are paired by number.
func match(old, fresh []tally) (pairs []pair) {
	inOrder := len(old) == len(fresh)
	for len(old) > 0 || len(fresh) > 0 {
		both := len(old) > 0 && len(fresh) > 0
		switch {
		case inOrder || both && old[0].line == fresh[0].line:
			pairs = append(pairs, pair{old[0], fresh[0]})
			old, fresh = old[1:], fresh[1:]
		case len(fresh) == 0 || both && old[0].line < fresh[0].line:
			pairs, old = append(pairs, pair{old: old[0]}), old[1:]
		default:
			pairs, fresh = append(pairs, pair{fresh: fresh[0]}), fresh[1:]
		}
	}
	return pairs
}
