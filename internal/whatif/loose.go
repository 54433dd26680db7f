package whatif

import (
	"fmt"
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir/traits"
)

// CheckLooseLengths looks for a length that Python may have worked out from the axis's, as an expert's capacity is
// from the number of tokens. The sign is a large array that is computed from the data and yet lacks the axis, with a
// dimension that no argument accounts for. Much work on such arrays stops the axis, and a little is a guess.
func (a *Axis) CheckLooseLengths() {
	const shortest, little, much = 8, 0.01, 0.1
	if a.isSingle() {
		a.Guesses = append(a.Guesses, "The program was traced with one example on each device, "+
			"where JAX drops that axis in a shard_map. A trace with 2 or more is surer.")
	}
	a.checkIndices()
	known, derived, work := a.accountedFor(), a.derivedFromAxis(), a.work()
	var worst *graph.Instr
	var loose dim
	for _, b := range a.bodies {
		for id, in := range b.c.Instrs {
			if !derived[in] || a.anyMoving(b.sites[id].results[0]) {
				continue
			}
			for _, d := range b.sites[id].results[0] {
				d = a.parent[d]
				isLoose := !known[d] && a.size[d] >= shortest
				if isLoose && (worst == nil || work[d] > work[loose]) {
					worst, loose = in, d
				}
			}
		}
	}
	switch {
	case worst == nil || work[loose] < little:
	case work[loose] < much:
		a.Guesses = append(a.Guesses, fmt.Sprintf("%s has a length of %d that no argument gives. "+
			"It is taken not to depend on %s.", describe(worst), a.size[loose], a.Name()))
	default:
		a.stop(worst, fmt.Sprintf("it has a length of %d that no argument gives, "+
			"and that may have been worked out from this one; "+
			"trace the program again at the other length", a.size[loose]))
	}
}

// checkIndices looks for an argument of indices that does not move, though its length is a multiple of the axis's, as a list of
// neighbours is of the atoms. With a short axis, that may well be chance.
func (a *Axis) checkIndices() {
	const shortest = 256
	for i, param := range a.p.Entry.Params {
		isIndices := param.Shape.Type == graph.S32 || param.Shape.Type == graph.S64
		if a.Size() < shortest || !isIndices || a.anyMoving(a.entry().sites[param.ID].results[0]) {
			continue
		}
		if slices.ContainsFunc(param.Shape.Dims, func(length int64) bool { return length > 0 && length%a.Size() == 0 }) {
			a.Guesses = append(a.Guesses, fmt.Sprintf("%s is %s, and nothing ties it to %s, so it is taken to stay so. If it grows too, "+
				"these figures are too low: trace the program again at the other length.",
				a.ArgumentName(i), param.Shape.WithLayout(nil), a.Name()))
			return
		}
	}
}

// accountedFor finds the variables whose lengths follow from the arguments', or are those of a table of fixed size.
func (a *Axis) accountedFor() []bool {
	known := make([]bool, len(a.parent))
	var queue []dim
	learn := func(list ...dim) {
		for _, d := range list {
			if d = a.parent[d]; !known[d] {
				known[d], queue = true, append(queue, d)
			}
		}
	}
	for d, size := range a.size {
		v := dim(d) //nolint:gosec // it indexes the variables
		if size == 1 || a.fromArgument[v] || a.counters[v] || a.moves[v] != nil {
			learn(v)
		}
	}
	// A gradient has its weight's shape, though no op may tie the two.
	entry := a.entry()
	for i, shape := range entry.c.Root.Shape.Leaves() {
		hasSameDims := func(param *graph.Instr) bool { return slices.Equal(param.Shape.Dims, shape.Dims) }
		if slices.ContainsFunc(entry.c.Params, hasSameDims) {
			learn(entry.sites[entry.c.Root.ID].results[i]...)
		}
	}
	for _, b := range a.bounds {
		if a.moving(b.piece) {
			learn(b.table)
		}
	}
	for ; len(queue) > 0; queue = queue[1:] {
		for _, i := range a.tiesOf[queue[0]] {
			switch t := &a.ties[i]; {
			case t.kind == kernel:
				for _, d := range t.parts {
					if a.size[d] == a.size[queue[0]] {
						learn(d)
					}
				}
			case t.kind == hidden && traits.Of(t.in).Class == traits.Unknown:
			case known[t.whole]:
				learn(t.parts...)
			case t.kind != product || !slices.ContainsFunc(t.parts, func(d dim) bool { return !known[d] }):
				learn(t.whole)
			}
		}
	}
	return known
}
