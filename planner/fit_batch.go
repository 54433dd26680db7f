package planner

import (
	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/whatif"
)

// fitResizer gives the rewrites of [Fit] the search of [MaxBatch].
type fitResizer struct {
	device Device
	// axis is as Options has it.
	axis string
	// unclear says why the user's own program has no such axis. A change, such as a donation, must not settle that for them.
	unclear func() error
}

func (r fitResizer) Axis(p *graph.Program) (*whatif.Axis, bool, error) {
	if err := r.unclear(); err != nil {
		return nil, false, err
	}
	a, err := chosenAxis(whatif.NewMap(p), r.axis)
	if err != nil {
		return nil, false, err
	}
	return a, isBatch(a, r.axis), a.Stuck
}

func (r fitResizer) Longest(a *whatif.Axis) (length, step int64, err error) {
	s := searchAlong(r.device, a, []*variant{{axis: a}})
	length = s.largest(min(s.most, a.Size()-s.step), a.Size()/2, false)
	if r := s.results[length]; r != nil && r.needsRemat() { // a plan counts on the compiler only where that is firm
		length = s.largest(length, length, true)
	}
	return length, s.step, s.err
}
