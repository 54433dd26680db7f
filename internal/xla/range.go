package xla

import (
	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir/usage"
	"github.com/memplan/memplan/internal/xla/buffer/live"
)

// boundPredicted sets the range of a prediction from what cannot be known about this program. Each op may need
// scratch memory that the program does not show. Each alternative to a stage has been measured. And each uncertainty may
// move the result either way; seldom do two go wrong at the peak, so the widest counts.
func (b *Backend) boundPredicted(m measurement, alternatives []pending) error {
	u, f := m.Usage, m.flow
	u.High = u.Peak + b.scratch(u, true)
	var below, above int64
	for _, uncertainty := range b.Uncertainties {
		less, more := uncertainty.Size(u, f)
		if below = max(below, less); more > above {
			above, u.Doubt = more, uncertainty.Doubt
		}
	}
	above = max(above, b.Alignment) // even a program with no temporaries may get one
	for _, a := range alternatives {
		other, err := a.wait()
		if err != nil {
			return err
		}
		if a.doubt == "" {
			u.Low, u.High = min(u.Low, other.Peak), max(u.High, other.Peak+b.scratch(other, true))
		} else if below = max(below, u.Peak-other.Peak); other.Peak-u.Peak > above {
			above, u.Doubt = other.Peak-u.Peak, a.doubt
		}
	}
	u.TunedBelow, u.TunedAbove = u.Peak-u.Low, u.High-u.Peak
	u.Low, u.High = max(u.Low-below, u.Peak-u.Temporaries), u.High+above
	return nil
}

// doubtedSaving is the share of what rematerialization saves that is not counted on. Whether an op can be repeated for less than
// it frees turns on what it is fused with, and such decisions go alike in every layer.
const doubtedSaving = 0.25

// boundRematerialized sets the range of a program from that of what the compiler makes of it.
//
// Rematerialization stops as soon as its tally is under the limit, so the room that it leaves says little. A program that needs more
// than predicted is only recomputed further, for as long as there is anything to recompute. So the stage is run again with its limit
// lowered by all that may be missing. What it then saves comes off the high end, and what it loses goes on. That still allows for
// a tally that ends right at the limit, and for the gaps and the scratch memory, which the tally never sees.
func (b *Backend) boundRematerialized(asked, compiled measurement, r *rematerialization, stages []Stage) error {
	doubt := int64(doubtedSaving * float64(max(asked.Peak-compiled.Peak, 0)))
	unseen := max(compiled.Gaps()+b.scratch(compiled.Usage, true), compiled.TunedAbove)
	missing := compiled.High - compiled.Peak + doubt
	asked.TunedBelow, asked.TunedAbove = compiled.TunedBelow, compiled.TunedAbove
	asked.Low, asked.High, asked.Doubt = compiled.Low, compiled.Peak+missing, compiled.Doubt
	if r.before == nil || r.Peak > r.limit || r.Peak+missing <= r.limit || missing <= unseen {
		return nil
	}
	squeezed, err := b.squeezed(r, missing, stages)
	if err != nil {
		return err
	}
	asked.High = max(min(asked.High, compiled.Peak+r.limit-r.Peak+unseen), squeezed.Peak+missing)
	return nil
}

// boundScheduled sets the range of a program that came with its schedule. All that is unknown of its buffers is where
// the tuples' tables lie among the temporaries, and so how much alignment each adds.
func (b *Backend) boundScheduled(u *usage.Usage, f *live.Flow) {
	var slack int64
	for _, buffer := range f.Buffers {
		if buffer.Values[0].Shape.Type == graph.Tuple {
			slack += b.Alignment
		}
	}
	u.Low, u.High = max(u.Peak-slack, u.Peak-u.Temporaries), u.Peak+b.scratch(u, false)+slack
}
