package simplify

import (
	"slices"
	"strings"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
)

// trimControlFlow drops what a computation's loops, branches and barriers carry for nothing, and inlines
// those that need not be one. It follows WhileLoopConstantSinking, WhileLoopSimplifier and ConditionalSimplifier.
func trimControlFlow(c *graph.Computation, options Options) bool {
	wanted := map[*graph.Instr][]bool{}
	for _, in := range c.Instrs {
		for _, o := range in.Operands {
			if members := wanted[o]; members != nil && in.Op == graph.OpGetTupleElement {
				members[in.Index] = true
			} else if members != nil {
				delete(wanted, o)
			}
		}
		if (in.Op == graph.OpWhile || in.Op == graph.OpConditional || in.Op == graph.OpOptBarrier) && in != c.Root && isOpen(in) {
			wanted[in] = make([]bool, len(in.Shape.Elems))
		}
	}
	if len(wanted) == 0 {
		return false
	}
	return ir.Rewrite(c, func(b *ir.Builder, in *graph.Instr) *graph.Instr {
		switch members := wanted[in]; {
		case in.Op == graph.OpGetTupleElement && in.Operands[0].Op == graph.OpTuple:
			return in.Operands[0].Operands[in.Index]
		case members == nil:
			return nil
		case in.Op == graph.OpWhile:
			return trimLoop(b, in, members, options)
		case in.Op == graph.OpConditional:
			return trimBranches(b, in, members)
		default:
			return trimBarrier(b, in, members)
		}
	})
}

// isOpen reports whether the tuples that enter and leave an op are only built and taken apart.
func isOpen(in *graph.Instr) bool {
	for i, o := range in.Operands {
		if o.Op != graph.OpTuple && (i > 0 || in.Op != graph.OpConditional) {
			return false
		}
	}
	for i, callee := range in.Calls {
		if callee.Root.Op != graph.OpTuple && (i > 0 || in.Op != graph.OpWhile) {
			return false
		}
		for _, inner := range callee.Instrs {
			if inner.Op != graph.OpGetTupleElement && slices.Contains(inner.Operands, callee.Params[0]) {
				return false
			}
		}
	}
	return true
}

func chosen(flags []bool) (places []int) {
	for i, flag := range flags {
		if flag {
			places = append(places, i)
		}
	}
	return places
}

// widened stands for an op's old result: the kept members from the new op, and fallback for the rest.
func widened(b *ir.Builder, made *graph.Instr, kept []int, fallback []*graph.Instr) *graph.Instr {
	members := slices.Clone(fallback)
	for i, place := range kept {
		members[place] = b.Member(made, i)
	}
	return b.Tuple(members...)
}

func trimBarrier(b *ir.Builder, in *graph.Instr, wanted []bool) *graph.Instr {
	passed := in.Operands[0].Operands
	for i, o := range passed {
		wanted[i] = wanted[i] || b.Uses(o) > 1 || o.Op == graph.OpParameter || ir.HasSideEffect(o)
	}
	kept := chosen(wanted)
	if len(kept) == len(passed) {
		return nil
	}
	tuple := b.Tuple(ir.Pick(passed, kept)...)
	return widened(b, b.Like(in, tuple.Shape, tuple), kept, passed)
}

// narrow makes a computation take only the kept members of its tuple. stand may give, for a member, an
// instruction to read in its place.
func narrow(c *graph.Computation, kept []int, stand func(b *ir.Builder, member int) *graph.Instr) {
	param, place := c.Params[0], make([]int, len(c.Params[0].Shape.Elems))
	for i, member := range kept {
		place[member] = i
	}
	ir.Rewrite(c, func(b *ir.Builder, in *graph.Instr) *graph.Instr {
		if member := ir.StateIndex(in); member >= 0 && stand != nil {
			return stand(b, member)
		}
		return nil
	})
	for _, in := range c.Instrs {
		if ir.StateIndex(in) >= 0 {
			in.Index = place[in.Index]
		}
	}
	param.Shape = graph.TupleOf(ir.Pick(param.Shape.Elems, kept)...)
}

func keepResults(c *graph.Computation, kept []int) {
	c.Root.Operands = ir.Pick(c.Root.Operands, kept)
	c.Root.Shape = ir.TupleShape(c.Root.Operands)
}

// sinks reports whether a loop makes an unchanging array for itself. A GPU's carries even a broadcast constant, at its full size.
func sinks(in *graph.Instr, options Options) bool {
	return in.Op == graph.OpConstant || options.SinksFills && in.Op == graph.OpBroadcast && in.Operands[0].Op == graph.OpConstant
}

// keepsOneTrip is the frontend attribute by which a program keeps a loop that runs once.
const keepsOneTrip = "skip-simplify-while-loops_trip-count-one"

func trimLoop(b *ir.Builder, loop *graph.Instr, wanted []bool, options Options) *graph.Instr {
	condition, body, initial := loop.Calls[0], loop.Calls[1], loop.Operands[0].Operands
	if trips, known := ir.TripCount(loop); known && trips == 0 {
		return loop.Operands[0]
	} else if known && trips == 1 && !strings.Contains(loop.Attrs.Get("frontend_attributes"), keepsOneTrip) {
		return b.Inline(body, loop.Operands[0])
	}
	// source gives the member that is read in place of each: an earlier twin, or -1 for a constant.
	source, firstWith, forwarded := ir.Count(0, len(initial)), map[*graph.Instr]int{}, false
	for i, next := range body.Root.Operands {
		if ir.StateIndex(next) != i {
			continue
		}
		forwarded, wanted[i] = forwarded || wanted[i], false // users outside read the initial value
		if twin, found := firstWith[initial[i]]; sinks(initial[i], options) {
			source[i] = -1
		} else if found {
			source[i] = twin
		} else {
			firstWith[initial[i]] = i
		}
	}
	twins := twinStacks(body, initial)
	for i, twin := range twins {
		source[i] = twin
	}
	kept := chosen(neededState(condition, body, wanted, source, options.TrimsNests))
	if len(kept) == len(initial) && !forwarded {
		return nil
	}
	result := slices.DeleteFunc(slices.Clone(kept), func(i int) bool { return ir.StateIndex(body.Root.Operands[i]) == i })
	keepResults(body, kept)
	for again := options.TrimsNests; again; { // the inner loops must let go of the members that are dropped
		ir.Prune(body)
		again = trimControlFlow(body, options)
	}
	for _, c := range loop.Calls {
		narrow(c, kept, func(b *ir.Builder, member int) *graph.Instr {
			switch x := initial[member]; {
			case source[member] == member:
				return nil
			case source[member] >= 0:
				return b.Member(c.Params[0], source[member])
			case x.Op == graph.OpBroadcast:
				return b.Like(x, x.Shape, b.Like(x.Operands[0], x.Operands[0].Shape))
			default:
				return b.Like(x, x.Shape)
			}
		})
	}
	state := b.Tuple(ir.Pick(initial, kept)...)
	made, members := b.Like(loop, state.Shape, state), slices.Clone(initial)
	for _, i := range result {
		place, _ := slices.BinarySearch(kept, i)
		members[i] = b.Member(made, place)
	}
	for i, twin := range twins {
		members[i] = members[twin]
	}
	return b.Tuple(members...)
}

// twinStacks gives, for each stack that starts as an earlier one does and is written the same rows, that earlier one.
// A gradient leaves such twins when it saves two values that prove to be the same.
func twinStacks(body *graph.Computation, initial []*graph.Instr) map[int]int {
	twins, writers := map[int]int{}, map[*graph.Instr][]int{}
	for i := range initial {
		next := ir.StateUpdate(body, i)
		if next == nil {
			continue
		}
		row := next.Operands[1]
		isTwin := func(j int) bool {
			return initial[j] == initial[i] && slices.Equal(body.Root.Operands[j].Operands[1:], next.Operands[1:])
		}
		if at := slices.IndexFunc(writers[row], isTwin); at >= 0 {
			twins[i] = writers[row][at]
		} else {
			writers[row] = append(writers[row], i)
		}
	}
	return twins
}

// neededState finds the members that the condition, a side effect or a wanted result depends on.
// If nested, it looks into the loops of the body, and otherwise takes each to need all that it is given.
func neededState(condition, body *graph.Computation, wanted []bool, source []int, nested bool) []bool {
	needed, visited := make([]bool, len(wanted)), make([]bool, len(body.Instrs))
	var stack []*graph.Instr
	need := func(member int) {
		if member >= 0 && source[member] >= 0 && !needed[source[member]] {
			needed[source[member]], stack = true, append(stack, body.Root.Operands[source[member]])
		}
	}
	for _, in := range condition.Instrs {
		need(ir.StateIndex(in))
	}
	for _, member := range chosen(wanted) {
		need(member)
	}
	isTrimmable := map[*graph.Instr]bool{}
	for _, in := range body.Instrs {
		if ir.HasSideEffect(in) {
			stack = append(stack, in)
		}
		if nested && in.Op == graph.OpWhile && isOpen(in) {
			isTrimmable[in] = true
		}
		if len(isTrimmable) > 0 && in.Op != graph.OpGetTupleElement {
			for _, o := range in.Operands {
				delete(isTrimmable, o)
			}
		}
	}
	for len(stack) > 0 {
		asked := map[*graph.Instr][]bool{}
		for len(stack) > 0 {
			in := stack[len(stack)-1]
			if stack = stack[:len(stack)-1]; visited[in.ID] {
				continue
			}
			visited[in.ID] = true
			if in.Op == graph.OpGetTupleElement && isTrimmable[in.Operands[0]] {
				inner := in.Operands[0]
				if asked[inner] == nil {
					asked[inner] = make([]bool, len(inner.Shape.Elems))
				}
				asked[inner][in.Index] = true
				continue
			}
			stack = append(append(stack, in.Operands...), in.After...)
			need(ir.StateIndex(in))
		}
		for inner, members := range asked { // the order does not change what is reached
			given := neededState(inner.Calls[0], inner.Calls[1], members, ir.Count(0, len(members)), nested)
			stack = append(append(stack, ir.Pick(inner.Operands[0].Operands, chosen(given))...), inner.After...)
		}
	}
	return needed
}
