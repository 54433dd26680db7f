package fuse

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
)

// longestWindow is xla_tpu_reduce_window_reduction_dim_max.
const longestWindow = 8192

// rowWindow marks the reduce-windows that windowMaximum makes.
const rowWindow = "row"

// windowMaximum makes the first steps of a softmax one op, which stands for the exponential of each element less the maximum
// of its row. The TPU compiler finds that maximum by a reduce-window that spans the row. Such a kernel is built like a
// product's, so the scores before it and the exponentials after it are both stored.
func windowMaximum(b *ir.Builder, in *graph.Instr) *graph.Instr {
	if in.Op != graph.OpExp || in.Operands[0].Op != graph.OpSubtract || in.Operands[0].Operands[1].Op != graph.OpBroadcast {
		return nil
	}
	difference := in.Operands[0]
	x, spread := difference.Operands[0], difference.Operands[1]
	most, last := spread.Operands[0], x.Shape.Rank()-1
	isRowMaximum := most.Op == graph.OpReduce && most.Operands[0] == x && ir.ReducerOp(most.Calls[0]) == graph.OpMaximum &&
		slices.Equal(most.Attrs.Dims, []int{last}) && slices.Equal(spread.Attrs.Dims, ir.Count(0, last))
	if !isRowMaximum || b.Uses(most) > 1 || b.Uses(spread) > 1 || b.Uses(difference) > 1 || x.Shape.Dims[last] > longestWindow {
		return nil
	}
	row := x.Shape.Dims[last]
	window := ir.WindowAlong(last+1, last, row-1, row-1)
	made := b.Op(graph.OpReduceWindow, in.Shape, &graph.Attrs{Window: window, Kind: rowWindow}, most.Operands...)
	made.Calls = most.Calls
	return made
}

func isRowWindow(in *graph.Instr) bool {
	return in.Op == graph.OpReduceWindow && in.Attrs.Kind == rowWindow
}

// nestsScores says where the compiler tries to compute long rows of scores inside a softmax's kernel.
var nestsScores = map[string]bool{"v6e": true, "v7x": true}

// storedBroadcast marks the broadcasts that unnestScores makes.
const storedBroadcast = "stored"

// unnestScores stores each broadcast between a product and its softmax at full size: a scale, a mask, its fill and a bias.
// The compiler nests the product in the softmax's kernel, and takes it out again if the rows are too long. The broadcasts come out
// with it, and are not fused back. A sweep of attention found that for heads of up to 256, once the product and the broadcasts
// together have rows of 12,288 elements, and not at 11,264. With fewer queries than keys, the queries count.
func unnestScores(b *ir.Builder, in *graph.Instr) *graph.Instr {
	const deepestHead, longestRows = 256, 12288
	if !isRowWindow(in) || in.Shape.Rank() < 2 {
		return nil
	}
	product, chain, broadcasts := scoresOf(in)
	if product == nil {
		return nil
	}
	head := int64(1)
	for _, dim := range product.Attrs.Dot.Contracting[0] {
		head *= product.Operands[0].Shape.Dims[dim]
	}
	row := slices.Min(in.Shape.Dims[in.Shape.Rank()-2:])
	if head > deepestHead || (1+broadcasts)*row < longestRows {
		return nil
	}
	scores := product
	for _, link := range slices.Backward(chain) {
		operands := slices.Repeat([]*graph.Instr{scores}, len(link.Operands))
		for i, o := range link.Operands {
			if o.Op == graph.OpBroadcast {
				operands[i] = b.Op(o.Op, o.Shape, &graph.Attrs{Dims: o.Attrs.Dims, Kind: storedBroadcast}, o.Operands[0])
			}
		}
		scores = b.Like(link, link.Shape, operands...)
	}
	in.Operands[0] = scores
	return nil
}

// scoresOf follows a chain of elementwise ops back to a dot, and counts the broadcasts that are their other operands.
func scoresOf(softmax *graph.Instr) (product *graph.Instr, chain []*graph.Instr, broadcasts int64) {
	const longestChain = 16
	link := softmax.Operands[0]
	for link.Op != graph.OpDot {
		computed := slices.DeleteFunc(slices.Clone(link.Operands), func(o *graph.Instr) bool { return o.Op == graph.OpBroadcast })
		if !link.Op.IsElementwise() || len(computed) != 1 || len(chain) == longestChain {
			return nil, nil, 0
		}
		chain, broadcasts, link = append(chain, link), broadcasts+int64(len(link.Operands)-1), computed[0]
	}
	return link, chain, broadcasts
}
