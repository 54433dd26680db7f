package matmul

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
)

// hoistBitcasts is HoistFusedBitcasts: a generated kernel reads and writes its arrays in the product's own shapes, and the bitcasts
// stand outside it. That changes what fuses around it. A bitcast refuses no producer, and each copy of it counts as another read.
// The body gets the opposite bitcasts, and is otherwise left as it is.
func hoistBitcasts(b *ir.Builder, in *graph.Instr) *graph.Instr {
	if in.Op != graph.OpFusion || in.Attrs.Kind != generated || !ir.Has(in.Calls[0], graph.OpDot) {
		return nil
	}
	body := in.Calls[0]
	seen := shapesSeen(body)
	result, operands := seen[body.Root.ID], make([]*graph.Instr, len(body.Params))
	for i, p := range body.Params {
		operands[i] = b.View(in.Operands[i], seen[p.ID])
		body.Params[i] = body.Add(&graph.Instr{Op: graph.OpParameter, Index: i, Name: p.Name, Shape: operands[i].Shape})
		p.Op, p.Index, p.Operands = graph.OpBitcast, 0, []*graph.Instr{body.Params[i]}
	}
	body.Root = body.Add(&graph.Instr{Op: graph.OpBitcast, Name: in.Name, Shape: result, Operands: []*graph.Instr{body.Root}})
	ir.SetOrder(body, ir.PostOrder(body))
	return b.View(b.Like(in, result, operands...), in.Shape)
}

// shapesSeen gives the shape that each instruction of a kernel has once its bitcasts have moved out past the elementwise ops.
func shapesSeen(body *graph.Computation) []*graph.Shape {
	passes := func(in *graph.Instr) bool { return in.Op == graph.OpBitcast || in.Op.IsElementwise() }
	seen := make([]*graph.Shape, len(body.Instrs))
	for _, in := range body.Instrs {
		if i := slices.IndexFunc(in.Operands, func(o *graph.Instr) bool { return seen[o.ID] != nil }); i >= 0 && passes(in) {
			seen[in.ID] = ir.WithType(seen[in.Operands[i].ID], in.Shape.Type)
		} else if i >= 0 || in.Op == graph.OpDot {
			seen[in.ID] = in.Shape
		}
	}
	for _, in := range slices.Backward(body.Instrs) {
		for _, o := range in.Operands {
			switch {
			case seen[o.ID] != nil:
			case passes(in) && o.Shape.Elements() == in.Shape.Elements():
				seen[o.ID] = ir.WithType(seen[in.ID], o.Shape.Type)
			default:
				seen[o.ID] = o.Shape
			}
		}
	}
	return seen
}
