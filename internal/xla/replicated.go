package xla

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/base/units"
	"github.com/memplan/memplan/internal/device"
	"github.com/memplan/memplan/internal/ir"
	"github.com/memplan/memplan/internal/ir/source"
	"github.com/memplan/memplan/internal/ir/usage"
	"github.com/memplan/memplan/internal/xla/pass/partition"
	"github.com/memplan/memplan/internal/xla/pass/simplify"
)

// replicas holds the arrays of a sharded program of which every device has the whole. Later stages replace
// the instructions, so an array is known by where it comes from and by its size.
type replicas map[replica]bool

type replica struct {
	origin   *graph.Origin
	elements int64
}

// findReplicas reads a program that has just been partitioned. Inside a shard_map nothing has a sharding,
// so in a program that has one only the arguments are told.
func findReplicas(p *graph.Program, manual bool) replicas {
	found := replicas{}
	for _, c := range ir.Bodies(p) {
		for _, in := range c.Instrs {
			if in.Shape.IsArray() && in.Origin != nil && (!manual || c == p.Entry && in.Op == graph.OpParameter) {
				key := replica{in.Origin, in.Shape.Elements()}
				whole, seen := found[key]
				found[key] = in.Sharding == nil && in.Op != graph.OpAllGather && (whole || !seen) // what is gathered is stored in shares
			}
		}
	}
	return found
}

// Partition is the stage that gives each array one device's share. It notes what stays whole.
func Partition(settle simplify.Options, windows partition.WindowRule) Stage {
	return Stage{Name: "partition", Run: func(c *Compilation) {
		isSharded, isManual := partition.SplitsArrays(c.Program), partition.HasManualPart(c.Program)
		c.unsplit = partition.Run(c.Program, settle, windows)
		if c.query.Meter != nil {
			c.query.Meter.Arithmetic(c.Program)
		}
		if isSharded && !c.query.Candidate {
			c.replicas = findReplicas(c.Program, isManual)
		}
	}}
}

// warning points out the replicas that are live at the peak, if they are a tenth of it or more.
func (found replicas) warning(u *usage.Usage) []string {
	var largest *usage.Buffer
	var bytes, most int64
	totals := map[string]int64{} // a line that every layer runs counts as one
	for b := range u.AtPeak() {
		if found[replica{b.Origin, b.Shape.Elements()}] {
			name := replicaName(b)
			bytes, totals[name] = bytes+b.Bytes, totals[name]+b.Bytes
			if totals[name] > most {
				largest, most = b, totals[name]
			}
		}
	}
	if largest == nil || bytes < u.Peak/10 {
		return nil
	}
	cure := "jax.lax.with_sharding_constraint"
	if largest.Kind == usage.Argument {
		cure = "its in_shardings"
	}
	const format = "%s of the peak is replicated: every device holds all of it. The largest part is %s (%s, %s), which %s can split."
	return []string{fmt.Sprintf(format, units.Format(bytes), replicaName(largest), largest.Shape.WithLayout(nil), units.Format(most), cure)}
}

func replicaName(b *usage.Buffer) string {
	if b.Kind == usage.Argument {
		return cmp.Or(b.Origin.Path(), b.Name)
	}
	return cmp.Or(source.Line(b.Origin), b.Name)
}

// unsplitWarning names the op that gathers the largest array, if that is a hundredth of the peak or more.
func unsplitWarning(list []partition.Unsplit, u *usage.Usage, d *device.Device) []string {
	bytes := func(op partition.Unsplit) int64 { return d.Bytes(op.Shape) / op.Parts }
	list = slices.DeleteFunc(list, func(op partition.Unsplit) bool { return bytes(op) < u.Peak/100 })
	if len(list) == 0 {
		return nil
	}
	worst := slices.MaxFunc(list, func(a, b partition.Unsplit) int { return cmp.Compare(bytes(a), bytes(b)) })
	op := worst.Op
	if line := source.Line(worst.Origin); line != "" {
		op += " at " + line
	}
	return []string{fmt.Sprintf("The partitioner cannot split %s as its arrays are split, so each device gathers %s of %s for it. "+
		"In a shard_map it would work on one device's share.", op, units.Format(bytes(worst)), worst.Shape.WithLayout(nil))}
}
