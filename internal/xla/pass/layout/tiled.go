package layout

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
	"github.com/memplan/memplan/internal/ir/traits"
	"github.com/memplan/memplan/padding"
)

// Tiled is the strategy of a TPU. The two minor-most dimensions are stored in tiles, so the order decides the padding,
// and an array takes over a neighbour's order only if that pads it little.
func Tiled() Strategy { return tiled{} }

type tiled struct{}

// TolerablePadding is how many times its compact size a temporary may take to spare a copy. Temporaries with half of
// each tile empty, such as attention heads of 64, are common in the compiler's dumps.
const TolerablePadding = 2

func (tiled) external(t *target, s *graph.Shape) *graph.Shape { return t.compact(s) }
func (tiled) ignoresUnitDims() bool                           { return false }
func (tiled) elementBits(graph.Type) int                      { return 0 }

// reducedOrder asks for nothing, since tiles are reduced along any dimension.
func (tiled) reducedOrder(*graph.Instr, order) order { return nil }

func (tiled) lower(t *target, c *graph.Computation) {
	ir.Rewrite(c, t.splitReshape)
	ir.Rewrite(c, t.splitTranspose)
	ir.Rewrite(c, sliceBeforeCopying)
	ir.Rewrite(c, convolveEitherWay)
}

// sliceBeforeCopying copies a dynamic slice into another order, and not the array that it is taken from.
func sliceBeforeCopying(b *ir.Builder, in *graph.Instr) *graph.Instr {
	if in.Op != graph.OpDynamicSlice || in.Operands[0].Op != graph.OpCopy {
		return nil
	}
	whole := in.Operands[0].Operands[0]
	shape := ir.Laid(in.Shape.Type, in.Shape.Dims, whole.Shape.Order())
	return b.Op(graph.OpCopy, in.Shape, nil, b.Like(in, shape, append([]*graph.Instr{whole}, in.Operands[1:]...)...))
}

// convolveEitherWay drops a copy beside a convolution that only exchanges the two dimensions of a tile. The matrix unit reads and
// writes its tiles either way round, so the compiler's layout for a convolution only steers those of the ops around it.
func convolveEitherWay(b *ir.Builder, in *graph.Instr) *graph.Instr {
	switch {
	case in.Op == graph.OpConvolution:
		for i, o := range in.Operands {
			if turnsTiles(o) {
				in.Operands[i] = o.Operands[0]
			}
		}
	case turnsTiles(in) && in.Operands[0].Op == graph.OpConvolution && b.Uses(in.Operands[0]) == 1:
		return b.Like(in.Operands[0], in.Shape, in.Operands[0].Operands...)
	}
	return nil
}

func turnsTiles(in *graph.Instr) bool {
	if !reorders(in) {
		return false
	}
	from, to := in.Operands[0].Shape.Order(), in.Shape.Order()
	return from[0] == to[1] && from[1] == to[0] && slices.Equal(from[2:], to[2:])
}

func (tiled) preferred(t *target, s *graph.Shape) order {
	if s.Rank() < 2 {
		return rowMajor(s.Rank())
	}
	return t.compact(s).Order()
}

func (tiled) demand(s *solver, in *graph.Instr) {
	switch {
	case in.Op == graph.OpConvolution:
		s.demandTiledConvolution(in)
	case in.Op == graph.OpGather || in.Op == graph.OpScatter:
		s.demandTiledIndexing(in)
	case in.Attrs.Target == traits.TopKTarget && len(in.Operands) == 1:
		// Each lane searches a row of its own, if there are rows enough to fill the lanes.
		if dims := in.Operands[0].Shape.Dims; len(dims) > 1 && dims[len(dims)-2] >= 128 {
			s.askOperand(in, 0, firm(columnMajor(len(dims))))
		}
	case in.Op == graph.OpAllGather && in.Shape.IsArray() && len(in.Attrs.Dims) == 1:
		s.demandWholeTiles(in)
	case in.Op == graph.OpDot:
		s.demandTiledDot(in)
	case in.Op == graph.OpDynamicUpdateSlice:
		s.demandTiledUpdate(in)
	case in.Op == graph.OpDynamicSlice:
		s.demandTiledSlice(in)
	}
}

// demandWholeTiles makes major the dimension along which shares are gathered, if they would otherwise end inside a tile.
func (s *solver) demandWholeTiles(in *graph.Instr) {
	const sublanes, lanes = 8, 128
	share, d := in.Operands[0].Shape, in.Attrs.Dims[0]
	fromLast := share.Rank() - 1 - d
	if share.Rank() > 2 && (fromLast == 0 && share.Dims[d]%lanes != 0 || fromLast == 1 && share.Dims[d]%sublanes != 0) {
		o := majorFirst([]int{d}, ir.Others(share.Rank(), []int{d}))
		if s.tolerates(in.Shape, o) {
			s.pin(s.leaves[in.ID][0], o)
		}
	}
}

// suits reports whether an order pads a value tolerably, and also the parts from which it is joined.
func (tiled) suits(t *target, v *value, o order) bool {
	if v.maker.Op == graph.OpSlice && t.cutsTiles(v.maker, o) {
		return false
	}
	pads := func(part *graph.Instr) bool { return !t.tolerates(part.Shape, o) }
	return t.tolerates(v.shape, o) && (v.maker.Op != graph.OpConcatenate || !slices.ContainsFunc(v.maker.Operands, pads))
}

// tolerates reports whether an order pads little enough to be taken over from a neighbour.
// What the matrix unit needs is taken over at any cost, since the padded array would exist beside its copy.
func (tiled) tolerates(t *target, s *graph.Shape, o order) bool {
	if t.isImposed(s, o) {
		return true
	}
	least := float64(t.bytes(s, o)) / TolerablePadding
	return least <= float64(padding.Unpadded(s)) || least <= float64(t.Bytes(t.compact(s)))
}

// cutsTiles reports whether a slice of an unpadded array would leave tiles half empty, which in another order it need not.
// The compiler then copies the whole array first, even if the order is the matrix unit's.
func (t *target) cutsTiles(slice *graph.Instr, o order) bool {
	whole, part := slice.Operands[0].Shape, slice.Shape
	return t.bytes(whole, o) == padding.Unpadded(whole) && t.bytes(part, o) >= 2*t.Bytes(t.compact(part))
}

func (t *target) isImposed(s *graph.Shape, o order) bool {
	return slices.ContainsFunc(t.imposed[s.Elements()], func(other order) bool { return slices.Equal(o, other) })
}

func (t *target) compact(s *graph.Shape) *graph.Shape {
	if t.compacted[s] == nil {
		t.compacted[s] = t.Tiler.Compact(s)
	}
	return t.compacted[s]
}

// sameTiles reports whether two arrays that hold their elements in the same sequence also fill their
// tiles alike, so that one can be read as the other.
func (tiled) sameTiles(t *target, a, b *graph.Shape) bool {
	minor := func(s *graph.Shape, i int) int64 {
		if i >= s.Rank() {
			return 1
		}
		return s.Dims[s.Order()[i]]
	}
	switch {
	case t.Bytes(a) != t.Bytes(b):
		return false
	case minor(a, 0) != minor(b, 0):
		return false
	case minor(a, 1) == minor(b, 1):
		return true
	}
	whole := func(s *graph.Shape) bool {
		tile := t.Tiler.Tile(s).Layout.Tiles[0]
		return len(tile) == 2 && tile[0] > 0 && minor(s, 1)%tile[0] == 0
	}
	return whole(a) && whole(b)
}

// demandTiledConvolution puts the spatial dimensions major, because the matrix unit works on tiles of
// batch by feature. Of those two, the one that pads less is the minor-most. A tie goes to the ops around,
// or else to the later dimension, so that a convolution and its gradients, which exchange the two, agree.
func (s *solver) demandTiledConvolution(in *graph.Instr) {
	c := in.Attrs.Conv
	s.demandOperandTiles(in, 0, c.Input)
	s.demandOperandTiles(in, 1, c.Kernel)
	s.demandResultTiles(in, c.Output)
}

// demandOperandTiles asks for an operand in tiles of the first two dimensions listed.
func (s *solver) demandOperandTiles(in *graph.Instr, operand int, dims []int) {
	x := in.Operands[operand]
	if orders := s.impose(x.Shape, dims); len(orders) > 1 {
		s.ask(s.leaves[x.ID][0], demand{order: orders[0], weakness: 1})
	} else {
		s.askOperand(in, operand, firm(orders[0]))
	}
}

func (s *solver) demandResultTiles(in *graph.Instr, dims []int) {
	switch orders := s.impose(in.Shape, dims); {
	case binds(in.Shape):
	case len(orders) > 1:
		s.ask(s.leaves[in.ID][0], demand{order: orders[0], weakness: 1})
	default:
		s.pin(s.leaves[in.ID][0], orders[0])
	}
}

// impose is bestTiles for the matrix unit, whose orders are tolerated from then on.
func (t *target) impose(shape *graph.Shape, dims []int) []order {
	orders := t.bestTiles(shape, dims)
	for _, o := range orders {
		if !t.isImposed(shape, o) {
			t.imposed[shape.Elements()] = append(t.imposed[shape.Elements()], o)
		}
	}
	return orders
}

// bestTiles makes the first two dimensions listed the minor-most, whichever way round pads less.
// If both ways pad, and equally, it returns both.
func (t *target) bestTiles(shape *graph.Shape, dims []int) []order {
	first, last := min(dims[0], dims[1]), max(dims[0], dims[1])
	orders := []order{majorFirst(dims[2:], []int{first, last}), majorFirst(dims[2:], []int{last, first})}
	switch usual, swapped := t.bytes(shape, orders[0]), t.bytes(shape, orders[1]); {
	case swapped < usual:
		return orders[1:]
	case swapped > usual || usual == padding.Unpadded(shape):
		return orders[:1]
	}
	return orders
}

// withoutUnitRows keeps a dimension of size 1 from being the rows of a tile, where it changes nothing to make it major.
func (t *target) withoutUnitRows(s *graph.Shape, o order) order {
	if t.strategy.ignoresUnitDims() || len(o) < 3 || s.Dims[o[1]] != 1 {
		return o
	}
	return slices.Concat(o[:1], o[2:], o[1:2])
}
