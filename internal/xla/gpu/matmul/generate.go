package matmul

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
)

// The limits of xla/backends/gpu/transforms/gemm_fusion.cc.
const (
	mostInputs = 4
	// tolerance is how many more bytes an op may read than it writes, and still be taken in.
	tolerance = 1024
	// shallow is the depth up to which a product reads a slice in place, though others read the rest.
	shallow = 1024
	noAxis  = -100
)

// generated is the kind of fusion that a generated kernel is.
const generated = "kCustom"

// generator grows one kernel at a time.
type generator struct {
	c      *graph.Computation
	users  [][]*graph.Instr
	inside []*graph.Instr
	// rows is the axis that may lie in two runs, loose the one that may lie anyhow, and free the one along which parts may be joined.
	rows, loose, free int
	split             bool
	depth             int64
}

// generate is GemmFusion.
func generate(c *graph.Computation, release Release) {
	g := &generator{c: c, users: ir.Users(c)}
	for _, dot := range ir.PostOrder(c) {
		if !isProduct(dot) || !supportsTypes(dot) || dot.Shape.Type == graph.Pred {
			continue
		}
		g.inside, g.depth, g.split = append(g.inside[:0], dot), sizeOf(dot).k, false
		for side, free := range ir.FreeDims(dot) {
			g.rows, g.loose, g.free = noAxis, noAxis, noAxis
			if len(free) == 1 {
				g.free = free[0]
			}
			unbatched := len(dot.Attrs.Dot.Batch[0]) == 0
			if unbatched && side == 0 {
				g.rows = g.free
			}
			if unbatched && release == Newest {
				g.loose = g.free
			}
			g.prologue(dot.Operands[side], tilingOf(dot.Operands[side].Shape), mostInputs)
		}
		if g.rows, g.loose, g.free = noAxis, noAxis, noAxis; g.split {
			g.rows = 0
		}
		name, origin, root := dot.Name, dot.Origin, g.epilogue(dot)
		ir.Outline(root, generated, func(in *graph.Instr) bool { return slices.Contains(g.inside, in) })
		root.Name, root.Origin = name, origin
	}
	ir.Prune(c)
}

func supportsTypes(in *graph.Instr) bool {
	supported := func(t graph.Type) bool {
		return t.IsFloat() && t.Bits() <= 32 && t.Bits() >= 8 || t == graph.Pred || t == graph.S8 || t == graph.S16 || t == graph.S32
	}
	isRefused := func(o *graph.Instr) bool {
		return !supported(o.Shape.Type) && (in.Op != graph.OpConvert || o.Shape.Type.Bits() != 4)
	}
	return supported(in.Shape.Type) && !slices.ContainsFunc(in.Operands, isRefused)
}

func supportsOp(in *graph.Instr) bool {
	switch in.Op {
	case graph.OpSign, graph.OpIsFinite, graph.OpRemainder, graph.OpReducePrecision, graph.OpRoundNearestAfz, graph.OpPopcnt, graph.OpClz,
		graph.OpShiftLeft, graph.OpShiftRightArithmetic, graph.OpShiftRightLogical:
		return false
	case graph.OpAnd, graph.OpOr, graph.OpXor, graph.OpNot:
		return in.Shape.Type == graph.Pred
	case graph.OpDivide, graph.OpPower:
		return in.Shape.Type.IsFloat() && supportsTypes(in)
	case graph.OpConstant:
		return in.Shape.Rank() == 0
	}
	return supportsTypes(in) && len(in.Operands) > 0
}

// surplus is how many more bytes an op reads than it writes.
func surplus(in *graph.Instr) int64 {
	bytes := func(s *graph.Shape) int64 { return s.Elements() * int64(max(s.Type.Bits()/8, 1)) }
	n := -bytes(in.Shape)
	for _, o := range in.Operands {
		n += bytes(o.Shape)
	}
	return n
}

func isGiven(in *graph.Instr) bool { return in.Op == graph.OpParameter || in.Op == graph.OpConstant }

func (g *generator) worthReading(in *graph.Instr) bool {
	spreads := func(o *graph.Instr) bool { return o.Op == graph.OpBroadcast && isGiven(o.Operands[0]) }
	switch {
	case len(g.users[in.ID]) > 1 && in.Op == graph.OpPower:
		return false
	case surplus(in) <= tolerance || in.Op.IsElementwise() && len(in.Operands) == 2 && slices.ContainsFunc(in.Operands, spreads):
		return true
	case len(g.users[in.ID]) > 1 || in.Op == graph.OpMultiply:
		return false
	case in.Op == graph.OpSlice:
		readers := g.users[in.Operands[0].ID]
		unlike := func(r *graph.Instr) bool { return r.Op != graph.OpSlice || !r.Shape.Matches(in.Shape) }
		return isGiven(in.Operands[0]) || g.depth <= shallow && slices.ContainsFunc(readers, unlike)
	}
	return !slices.ContainsFunc(in.Operands, func(o *graph.Instr) bool { return !isGiven(o) || len(g.users[o.ID]) > 1 })
}

// prologue takes in the ops above an input, breadth first, while the kernel has no more than limit inputs.
func (g *generator) prologue(input *graph.Instr, t tiling, limit int) {
	type node struct {
		in *graph.Instr
		t  tiling
	}
	const mostOps = 256
	joins := func(user *graph.Instr) bool { return user.Op == graph.OpConcatenate || user.Op == graph.OpDynamicSlice }
	queue, met, inputs := []node{{input, t}}, []*graph.Instr{input}, 1
	for waiting := 0; len(queue) > waiting && len(met) < mostOps; {
		n := queue[0]
		if queue = queue[1:]; inputs+len(n.in.Operands)-1 > limit {
			queue, waiting = append(queue, n), waiting+1
			continue
		}
		if waiting = 0; !supportsOp(n.in) || slices.ContainsFunc(g.users[n.in.ID], joins) || !g.worthReading(n.in) {
			continue
		}
		above := make([]node, len(n.in.Operands))
		for i, o := range n.in.Operands {
			above[i] = node{o, n.t.above(n.in, o, g.free)}
		}
		if slices.ContainsFunc(above, func(a node) bool { return a.t == nil || !a.t.supported(g.rows, g.loose) }) {
			continue
		}
		g.inside, inputs = append(g.inside, n.in), inputs-1
		for _, a := range above {
			if g.split = g.split || !a.t.supported(noAxis, g.loose); !slices.Contains(met, a.in) {
				queue, met, inputs = append(queue, a), append(met, a.in), inputs+1
			}
		}
	}
}

// isArgument reports whether an array is there before the computation starts.
func isArgument(in *graph.Instr) bool {
	for in.Op == graph.OpBitcast || in.Op == graph.OpGetTupleElement {
		in = in.Operands[0]
	}
	return in.Op == graph.OpParameter
}

// epilogue takes in the chain of sole users below a product, and returns the last.
func (g *generator) epilogue(last *graph.Instr) *graph.Instr {
	const mostOps = 256
	for t := tilingOf(last.Shape); len(g.users[last.ID]) == 1 && last != g.c.Root && len(g.inside) < mostOps; {
		user := g.users[last.ID][0]
		costly := func(o *graph.Instr) bool {
			return o != last && !isArgument(o) && !ir.IsScalarBroadcast(o) && (o.Op != graph.OpBroadcast || !isArgument(o.Operands[0]))
		}
		if slices.ContainsFunc(user.Operands, costly) || !supportsOp(user) || surplus(user) < -tolerance && !g.isResult(user) {
			break
		}
		if t = t.below(user); t == nil || !t.supported(g.rows, g.loose) {
			break
		}
		for _, o := range user.Operands {
			if o != last {
				g.prologue(o, t, mostOps)
			}
		}
		g.inside, last = append(g.inside, user), user
	}
	return last
}

func (g *generator) isResult(in *graph.Instr) bool {
	users := g.users[in.ID]
	return in == g.c.Root || len(users) == 1 && users[0] == g.c.Root && g.c.Root.Op == graph.OpTuple
}
