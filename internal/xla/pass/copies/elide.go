package copies

import (
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir"
	"github.com/memplan/memplan/internal/xla/buffer/alias"
	"github.com/memplan/memplan/internal/xla/buffer/live"
)

// valueNode is a value in the list of those that take turns in one buffer, as in copy_removal.cc.
type valueNode struct {
	*live.Value
	at site
	// prev and next form a ring, in which one node is the first.
	prev, next *valueNode
	first      bool
	reads      []read
	// merged is set on a dropped copy: its readers now read that node.
	merged *valueNode
}

// read is one use of a value. The operand of a computation's result is -1.
type read struct {
	site
	operand int
}

type remover struct {
	flow    *live.Flow
	scopes  map[*graph.Computation]*scope
	nodes   []valueNode
	dropped map[*graph.Instr]bool
}

// elide drops the candidates that it can, and then adds the copies that read-only arrays and results need.
func elide(p *graph.Program, d live.Target, bodies []*graph.Computation, candidates copyLists) {
	flow, err := live.Analyze(p, d)
	if err != nil {
		return // the estimate reports it
	}
	r := &remover{flow: flow, scopes: newScopes(p), nodes: make([]valueNode, len(flow.Values)), dropped: map[*graph.Instr]bool{}}
	r.listNodes(r.scopes[p.Entry], make([]*valueNode, len(flow.Values)))
	r.listReads(bodies, candidates)
	made := inOrderMade(bodies)
	for changed := true; changed; {
		changed = false
		for _, c := range made {
			candidates[c] = slices.DeleteFunc(candidates[c], func(in *graph.Instr) bool {
				if r.drop(in, flow.Slots[c]) {
					r.dropped[in], changed = true, true
				}
				return r.dropped[in]
			})
		}
	}
	for _, c := range bodies {
		r.apply(c)
	}
}

// inOrderMade puts a predicate's branch for false back before that for true, as JAX made them. XLA tries the copies in that order.
func inOrderMade(bodies []*graph.Computation) []*graph.Computation {
	made, place := slices.Clone(bodies), make(map[*graph.Computation]int, len(bodies))
	for i, c := range bodies {
		place[c] = i
		for _, in := range c.Instrs {
			if in.Op == graph.OpConditional && in.Operands[0].Shape.Type == graph.Pred {
				onTrue, onFalse := place[in.Calls[0]], place[in.Calls[1]]
				made[onTrue], made[onFalse] = made[onFalse], made[onTrue]
			}
		}
	}
	return made
}

// listNodes links the values of each buffer in the order in which they are defined.
// firsts holds each ring by the ID of one of its buffer's values.
func (r *remover) listNodes(s *scope, firsts []*valueNode) {
	slots := r.flow.Slots[s.Computation]
	define := func(in *graph.Instr) {
		slots[in.ID].Each(func(v *live.Value) {
			t := &r.nodes[v.ID]
			if v.Instr != in || t.Value != nil {
				return
			}
			t.Value, t.at = v, site{in, s}
			if first := &firsts[v.Buffer.Values[0].ID]; *first == nil {
				*first, t.first, t.prev, t.next = t, true, t, t
			} else {
				t.prev, t.next = (*first).prev, *first
				t.prev.next, t.next.prev = t, t
				t.at.markWriter()
			}
		})
	}
	for _, param := range s.Params {
		define(param)
	}
	for _, in := range s.Instrs {
		if ir.RunsInSequence(in.Op) {
			for _, callee := range in.Calls {
				r.listNodes(r.scopes[callee], firsts)
			}
		}
		if in.Op != graph.OpParameter && in.Op != graph.OpTuple && in.Op != graph.OpGetTupleElement {
			define(in)
		}
	}
}

// eachRead visits the arrays that an instruction reads, with the operand through which it reads them.
func eachRead(in *graph.Instr, slots []live.Slot, visit func(v *live.Value, operand int)) {
	if in.Op == graph.OpTuple || in.Op == graph.OpGetTupleElement {
		return
	}
	for k, o := range in.Operands {
		slots[o.ID].Each(func(v *live.Value) {
			if v.Shape.IsArray() {
				visit(v, k)
			}
		})
	}
}

// listReads finds the readers of the values in the buffers that a candidate touches.
func (r *remover) listReads(bodies []*graph.Computation, candidates copyLists) {
	wanted := make([]bool, len(r.nodes))
	for _, c := range bodies {
		for _, in := range candidates[c] {
			for _, end := range [2]*graph.Instr{in, in.Operands[0]} {
				for t := &r.nodes[r.flow.Slots[c][end.ID].Value.ID]; !wanted[t.ID]; t = t.next {
					wanted[t.ID] = true
					t.at.markWriter()
				}
			}
		}
	}
	for _, c := range bodies {
		s, slots := r.scopes[c], r.flow.Slots[c]
		var reader *graph.Instr
		note := func(v *live.Value, operand int) {
			if t := &r.nodes[v.ID]; wanted[v.ID] {
				t.reads = append(t.reads, read{site{reader, s}, operand})
			}
		}
		for _, reader = range c.Instrs {
			eachRead(reader, slots, note)
		}
		reader = c.Root
		slots[c.Root.ID].Each(func(v *live.Value) { note(v, -1) })
		if s.depth > 0 && s.caller.Op == graph.OpWhile && s.branch == 0 { // a condition leaves the state as it found it
			slots[c.Params[0].ID].Each(func(v *live.Value) { note(v, -1) })
		}
	}
}

func (r *remover) nodeOf(v *live.Value) *valueNode {
	t := &r.nodes[v.ID]
	for t.merged != nil {
		if t.merged.merged != nil {
			t.merged = t.merged.merged
		}
		t = t.merged
	}
	return t
}

func (t *valueNode) earlier() *valueNode {
	if t.first {
		return nil
	}
	return t.prev
}

func (t *valueNode) later() *valueNode {
	if t.next.first {
		return nil
	}
	return t.next
}

// drop joins the buffers on the two sides of a copy, if one's nodes fit between two of the other's.
func (r *remover) drop(in *graph.Instr, slots []live.Slot) bool {
	from, to := r.nodeOf(slots[in.Operands[0].ID].Value), r.nodeOf(slots[in.ID].Value)
	switch {
	case from.later() == to:
	case to.first:
		if !r.allEndBefore(from, to.later()) || !r.allEndBefore(to.prev, from.later()) || sameRing(from, to) {
			return false
		}
		splice(to, from)
	case from.later() == nil:
		if !r.allEndBefore(to.earlier(), from.next) || !r.allEndBefore(from, to.later()) || sameRing(from, to) {
			return false
		}
		splice(from.next, to.prev)
	default:
		return false
	}
	from.next, to.next.prev, to.merged = to.next, from, from
	from.reads = append(from.reads, to.reads...)
	return true
}

// sameRing takes as many steps as the shorter ring has nodes.
func sameRing(a, b *valueNode) bool {
	for x, y := a.next, b.next; x != a && y != b; x, y = x.next, y.next {
		if x == b || y == a {
			return true
		}
	}
	return false
}

// splice moves a whole ring, given by its first node, to follow a node of another.
func splice(first, after *valueNode) {
	last := first.prev
	last.next, after.next.prev = after.next, last
	after.next, first.prev, first.first = first, after, false
}

// allEndBefore reports whether a and the nodes before it are dead when b and those after it are written.
// Neighbours speak for the rest of their rings, except in a branch, which may not run.
func (r *remover) allEndBefore(a, b *valueNode) bool {
	for ; b != nil; b = b.later() {
		for t := a; t != nil; t = t.earlier() {
			if !r.endsBefore(t, b) {
				return false
			}
			if !t.at.scope.inBranch {
				break
			}
		}
		if !b.at.scope.inBranch {
			break
		}
	}
	return true
}

// endsBefore follows UsesBeforeValueDefinition in xla/hlo/analysis/hlo_ordering.cc.
func (r *remover) endsBefore(a, b *valueNode) bool {
	if a.at.Op != graph.OpParameter || a.at.scope != b.at.scope {
		if rel := relate(a.at, b.at); rel != before {
			return false
		}
	}
	if b.at.Op == graph.OpParameter && b.at.scope.depth == 0 {
		return false
	}
	for _, use := range slices.Backward(a.reads) { // the last is the likeliest to be too late
		if r.dropped[use.Instr] && use.operand >= 0 {
			continue
		}
		switch relate(use.site, b.at) {
		case unordered:
			return false
		case same:
			if use.operand < 0 || !r.mayOverwrite(use, b) {
				return false
			}
		case encloses:
			if use.operand < 0 {
				return false
			}
		case before:
			if use.operand < 0 && use.scope == b.at.scope {
				return false
			}
		}
	}
	return true
}

// mayOverwrite reports whether an instruction can write a result over what it reads.
func (r *remover) mayOverwrite(use read, result *valueNode) bool {
	if use.Op == graph.OpCopy && ir.SameLayout(use.Shape, use.Operands[0].Shape) || ir.RunsInSequence(use.Op) {
		return true
	}
	for _, pair := range alias.InPlace(use.Instr) {
		if pair.Operand == use.operand && (len(pair.Output) == 0 || pair.Output[0] == result.Member) {
			return true
		}
	}
	return r.flow.Sharing.MayShare(use.Operands[use.operand], use.Instr, result.Member)
}
