package xla

import (
	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/device"
	"github.com/memplan/memplan/internal/ir/traits"
	"github.com/memplan/memplan/internal/ir/usage"
)

// scratch is how much the ops' scratch memory may add to the peak. What is free at an op's step goes to it first, unless the
// library asks the allocator for it at run time, when the block of all the temporaries is already taken.
func (b *Backend) scratch(u *usage.Usage, predicted bool) (most int64) {
	for _, step := range u.Steps {
		var bytes int64
		if in := step.Instr; traits.Of(in).Class == traits.Unknown {
			// Nothing bounds an unknown op, so there is also a warning.
			bytes = max(OperandBytes(in, b.Device), ArrayBytes(in.Shape, b.Device))
		} else if b.Scratch != nil {
			bytes = b.Scratch(in, predicted)
		}
		if traits.Of(step.Instr).Scratch != traits.RuntimeWorkspace {
			bytes -= u.MostLive() - step.Live
		}
		most = max(most, bytes)
	}
	return most
}

// OperandBytes adds up an op's operands, as far as they lie in the main memory.
func OperandBytes(in *graph.Instr, d *device.Device) (bytes int64) {
	for _, o := range in.Operands {
		bytes += ArrayBytes(o.Shape, d)
	}
	return bytes
}

// ArrayBytes adds up the arrays of a shape that lie in the main memory.
func ArrayBytes(s *graph.Shape, d *device.Device) (bytes int64) {
	if s.IsArray() && d.IsMain(s.Space()) {
		return d.Bytes(s)
	}
	for _, e := range s.Elems {
		bytes += ArrayBytes(e, d)
	}
	return bytes
}
