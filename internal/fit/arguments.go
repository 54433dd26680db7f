package fit

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/whatif"
)

// Donated lists the arrays of real numbers in the device's memory that have a role in the program, and that it returns updated.
func (t *Task) Donated(role whatif.Role) (list []graph.Alias) {
	batch, _, _ := t.Resizer.Axis(t.Program)
	if batch == nil || t.Program.Entry.Root.Op != graph.OpTuple {
		return nil
	}
	roles := batch.Roles()
	for _, a := range Updated(t.Program) {
		shape := t.Program.Entry.Params[a.Operand].Shape
		if roles[a.Operand] == role && shape.Type.IsFloat() && shape.Rank() > 0 && shape.Space() == 0 {
			list = append(list, a)
		}
	}
	return list
}

// HasWeights reports whether some argument is a model's matrix, which every example reads.
func (t *Task) HasWeights() bool {
	batch, _, _ := t.Resizer.Axis(t.Program)
	if batch == nil {
		return false
	}
	roles := batch.Roles()
	return slices.ContainsFunc(t.Program.Entry.Params, func(param *graph.Instr) bool {
		return roles[param.Index] == whatif.Weight && param.Shape.Rank() > 1
	})
}

// SiteOf names some arguments.
func (t *Task) SiteOf(arguments []graph.Alias) (site Site) {
	for _, a := range arguments {
		site.Arguments = append(site.Arguments, cmp.Or(t.Program.Entry.Params[a.Operand].Origin.Path(), strconv.Itoa(a.Operand)))
	}
	return site
}

// Updated pairs each donated argument with the result that takes its memory. A sharded program leaves that to the compiler,
// which pairs arrays of the same shape in order.
func Updated(p *graph.Program) []graph.Alias {
	var donors []*graph.Instr
	for _, a := range p.Donors {
		donors = append(donors, p.Entry.Params[a.Operand])
	}
	return slices.Concat(p.Aliases, FreeResults(p).Pair(donors))
}

// Results lists the paths of some results, by their shape.
type Results map[string][][]int

// shapeKey is the same for an array and a result that can take its memory.
func shapeKey(s *graph.Shape) string { return s.WithLayout(nil).String() }

// FreeResults gives those that take no argument's memory yet.
func FreeResults(p *graph.Program) Results {
	free, root := Results{}, p.Entry.Root.Shape
	taken := map[string]bool{}
	for _, a := range p.Aliases {
		taken[fmt.Sprint(a.Output)] = true
	}
	for i, leaf := range root.Leaves() {
		path := []int{i}
		if root.Type != graph.Tuple {
			path = []int{}
		}
		if leaf.IsArray() && !taken[fmt.Sprint(path)] {
			key := shapeKey(leaf)
			free[key] = append(free[key], path)
		}
	}
	return free
}

// Pair gives each argument the next result of its shape, if there is one.
func (r Results) Pair(params []*graph.Instr) (pairs []graph.Alias) {
	used := map[string]int{}
	for _, param := range params {
		key := shapeKey(param.Shape)
		if used[key] < len(r[key]) {
			pairs = append(pairs, graph.Alias{Output: r[key][used[key]], Operand: param.Index})
			used[key]++
		}
	}
	return pairs
}
