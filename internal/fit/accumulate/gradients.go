package accumulate

import (
	"fmt"
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
	"github.com/memplan/memplan/internal/ir/inline"
	"github.com/memplan/memplan/internal/ir/traits"
	"github.com/memplan/memplan/internal/whatif"
)

// withGradients returns a copy of an inlined program that also takes, and hands back, an array like each weight that is trained.
// It is nil if the program has a single result, to which nothing can be added.
func withGradients(p *graph.Program, batch *whatif.Axis) *graph.Program {
	if p.Entry.Root.Op != graph.OpTuple {
		return nil
	}
	p, err := inline.Clone(p)
	if err != nil {
		return nil
	}
	c, root := p.Entry, p.Entry.Root
	p.Aliases = slices.Clip(p.Aliases)
	isTrained := trained(root)
	for i, role := range batch.Roles() {
		weight := c.Params[i]
		if role != whatif.Weight || !weight.Shape.Type.IsFloat() || !isTrained(weight) {
			continue
		}
		sum := c.Add(&graph.Instr{
			Op: graph.OpParameter, Index: len(c.Params), Name: weight.Name + ".gradient",
			Shape: weight.Shape, Sharding: weight.Sharding,
			Origin: &graph.Origin{Name: "gradient of " + weight.Origin.Path()},
		})
		p.Aliases = append(p.Aliases, graph.Alias{Output: []int{len(root.Operands)}, Operand: sum.Index})
		c.Params, root.Operands = append(c.Params, sum), append(root.Operands, sum)
	}
	root.Shape, p.Signature = ir.TupleShape(root.Operands), nil
	// The new outputs are split as their arguments are, whatever the program says of the others.
	p.Other = slices.DeleteFunc(slices.Clone(p.Other), func(a graph.Attr) bool {
		return a.Key == "allow_spmd_sharding_propagation_to_output"
	})
	ir.Sort(c)
	return p
}

// trained gives a test of whether a step returns a weight's gradient or its new value. One that is frozen, as beside a LoRA,
// comes back as it is or not at all.
func trained(root *graph.Instr) func(weight *graph.Instr) bool {
	unchanged, made := map[*graph.Instr]bool{}, map[string]bool{}
	for _, result := range root.Operands {
		if result = traits.Unconstrained(result); result.Op == graph.OpParameter {
			unchanged[result] = true
		} else {
			made[fmt.Sprint(result.Shape.Dims)] = true
		}
	}
	return func(weight *graph.Instr) bool { return !unchanged[weight] && made[fmt.Sprint(weight.Shape.Dims)] }
}
