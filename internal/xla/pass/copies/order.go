package copies

import (
	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/base/spine"
	"github.com/memplan/memplan/internal/ir"
)

// scope is a computation in its place among the loops and branches.
type scope struct {
	*graph.Computation
	// caller is the instruction that runs it, as its callee number branch. The entry has none.
	caller        site
	branch, depth int
	// inBranch says that some conditional encloses it.
	inBranch  bool
	scheduled bool
	// writers numbers, from 1, the instructions about whose ancestors runsBefore may be asked.
	writers []int32
	groups  []group
	next    [][]*graph.Instr
	words   int
	spine   spine.Spine
}

// site is an instruction in its scope.
type site struct {
	*graph.Instr
	scope *scope
}

// group finds the ancestors of up to 64 writers at once, in a backward sweep that goes only as far as asked.
type group struct {
	last int
	// leadsTo[i] has a bit for each writer that waits for instruction last-i.
	leadsTo []uint64
}

func newScopes(p *graph.Program) map[*graph.Computation]*scope {
	scopes := map[*graph.Computation]*scope{}
	var visit func(s *scope)
	visit = func(s *scope) {
		scopes[s.Computation], s.scheduled, s.writers = s, p.Scheduled, make([]int32, len(s.Instrs))
		for _, in := range s.Instrs {
			if !ir.RunsInSequence(in.Op) {
				continue
			}
			for i, callee := range in.Calls {
				inBranch := s.inBranch || in.Op == graph.OpConditional
				visit(&scope{Computation: callee, caller: site{in, s}, branch: i, depth: s.depth + 1, inBranch: inBranch})
			}
		}
	}
	visit(&scope{Computation: p.Entry})
	return scopes
}

// markWriter must be called, before any question, for each site that will be the second of a pair.
func (s site) markWriter() {
	for ; s.scope != nil && s.scope.writers[s.ID] == 0; s = s.scope.caller {
		s.scope.writers[s.ID] = 1
	}
}

func (s *scope) groupWriters() {
	s.next = successors(s.Computation)
	s.spine = spine.New(len(s.next), func(id int) []*graph.Instr { return s.next[id] }, func(in *graph.Instr) int { return in.ID })
	count := int32(0)
	for id, marked := range s.writers {
		if marked == 0 {
			continue
		}
		if count%64 == 0 {
			s.groups = append(s.groups, group{})
		}
		count++
		s.writers[id], s.groups[len(s.groups)-1].last = count, id
	}
}

// runsBefore reports whether a must end before the writer b starts.
func (s *scope) runsBefore(a, b *graph.Instr) bool {
	if a.ID >= b.ID || s.scheduled {
		return a.ID < b.ID
	}
	if s.next == nil {
		s.groupWriters()
	}
	if leads, known := s.spine.Leads(a.ID, b.ID); known {
		return leads
	}
	const nearby = 32
	if leads, left := waitsFor(b, a, nearby); leads || left >= 0 {
		return leads
	}
	const mostWords = 1 << 24
	if s.words > mostWords {
		for i := range s.groups {
			s.groups[i].leadsTo = nil
		}
		s.words = 0
	}
	number := s.writers[b.ID] - 1
	g := &s.groups[number/64]
	for id := g.last - len(g.leadsTo); id >= a.ID; id-- {
		var bits uint64
		if own := s.writers[id] - 1; own >= 0 && own/64 == number/64 {
			bits = 1 << (own % 64)
		}
		for _, next := range s.next[id] {
			if next.ID <= g.last {
				bits |= g.leadsTo[g.last-next.ID]
			}
		}
		g.leadsTo = append(g.leadsTo, bits)
		s.words++
	}
	return g.leadsTo[g.last-a.ID]>>(number%64)&1 != 0
}

// waitsFor searches back from an instruction over so many edges, and gives how many are left, or -1 if they ran out.
// That settles it in a wide and shallow computation, such as an update of each weight, which has no long path.
func waitsFor(in, earlier *graph.Instr, edges int) (found bool, left int) {
	for _, list := range [2][]*graph.Instr{in.Operands, in.After} {
		for _, o := range list {
			if edges--; edges < 0 || o == earlier {
				return o == earlier, -1
			}
			if o.ID > earlier.ID {
				if found, edges = waitsFor(o, earlier, edges); found {
					return true, edges
				}
			}
		}
	}
	return false, edges
}

// relation is how the times of two sites compare.
type relation int

const (
	unordered relation = iota // or the second runs first
	same
	before
	// encloses says that the first runs the computation in which the second lies.
	encloses
	// laterBranch says that the first lies in a later branch of a conditional than the second. Only one of them runs, but XLA counts
	// the branches as running in order.
	laterBranch
)

// relate follows GetExecutionConstraint in xla/hlo/analysis/hlo_ordering.cc.
func relate(a, b site) relation {
	if a == b {
		return same
	}
	var belowA, belowB *scope
	for a.scope != b.scope {
		if a.scope.depth >= b.scope.depth {
			a, belowA = a.scope.caller, a.scope
		} else {
			b, belowB = b.scope.caller, b.scope
		}
	}
	switch {
	case a != b:
		if a.scope.runsBefore(a.Instr, b.Instr) {
			return before
		}
	case belowA == nil:
		return encloses
	case belowB == nil:
		return before
	case belowA.branch < belowB.branch:
		return before
	case a.Op == graph.OpConditional:
		return laterBranch
	}
	return unordered
}
