package job

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/memplan/memplan/internal/device"
	"github.com/memplan/memplan/planner"
)

// Report says whether a whole job fits.
type Report struct {
	Device   string          `json:"device"`
	Slice    string          `json:"slice,omitempty"`
	Capacity int64           `json:"capacity_bytes"`
	Fits     bool            `json:"fits"`
	Verdict  planner.Verdict `json:"verdict"`
	// Need is the most that any program takes together with what is held beside it. The truth should lie from Low to High.
	Need int64 `json:"need_bytes"`
	Low  int64 `json:"low_bytes"`
	High int64 `json:"high_bytes"`

	Programs []*Checked `json:"programs"`
	// Leak is nil unless what is held grows fast enough to matter.
	Leak    *Leak  `json:"growth,omitempty"`
	Stopped string `json:"stopped"`
	Failed  bool   `json:"failed"`
	// Skipped names the files that were not written or removed, and the savers that were not called.
	Skipped  []string `json:"skipped"`
	Warnings []string `json:"warnings"`
}

// Checked is a program's own result, with what the job adds.
type Checked struct {
	*planner.Result
	// Function is what the script calls it, and IsOp says that it is one op outside any jit.
	Function string `json:"function"`
	IsOp     bool   `json:"is_op"`
	Calls    int64  `json:"calls"`
	// HeldBytes is the total of Held, and Need that with what the compiler reaches.
	HeldBytes int64  `json:"held_bytes"`
	Held      []Held `json:"held"`
	Need      int64  `json:"need_bytes"`
	// File is where it was saved, or "".
	File string `json:"file,omitempty"`
}

// Leak is growth from call to call of a program.
type Leak struct {
	Function string `json:"function"`
	// Held is the line that adds most, and Growth what all lines add.
	Source string `json:"source"`
	Shape  string `json:"shape"`
	Growth int64  `json:"bytes_per_step"`
	// FailsAt is the number of the first call that does not fit, counted from 1.
	FailsAt int64 `json:"fails_at_step"`
}

// NewReport starts a report with no programs.
func NewReport(t *Trace, d planner.Device) *Report {
	r := &Report{Device: d.Name, Slice: d.Slice, Capacity: d.Capacity, Stopped: t.Stopped, Failed: t.Failed}
	r.Programs, r.Skipped, r.Warnings = []*Checked{}, append([]string{}, t.Skipped...), []string{}
	if len(t.Uncalled) > 0 && t.Cut {
		r.Warnings = append(r.Warnings, fmt.Sprintf("The script had not yet called %s. To check that too, have it come sooner.",
			strings.Join(t.Uncalled, ", or ")))
	}
	return r
}

// Add adds a program with its result, and returns it. It leaves out, and gives nil for, an op that needs less than some program.
func (r *Report) Add(t *Trace, p *Program, result *planner.Result, d *device.Device) *Checked {
	c := &Checked{Result: result, Function: p.Name, IsOp: p == t.Op, Calls: p.Calls, Held: p.HeldOn(d, t.Cut)}
	c.HeldBytes = Total(c.Held)
	c.Need = c.Compiled + c.HeldBytes
	// The whole job is checked, so a program for fewer devices is no mistake of the command line's.
	c.Warnings = slices.DeleteFunc(c.Warnings, func(w string) bool {
		return c.IsOp || strings.Contains(w, "leaves the others idle") && c.Calls < 2
	})
	if worst := r.Worst(); c.IsOp && worst != nil && worst.Need >= c.Need {
		return nil
	}
	r.Programs = append(r.Programs, c)
	return c
}

// Worst gives the program that needs most, or nil.
func (r *Report) Worst() *Checked {
	if len(r.Programs) == 0 {
		return nil
	}
	return slices.MaxFunc(r.Programs, func(a, b *Checked) int { return cmp.Compare(a.Need, b.Need) })
}

// longestJob is a number of steps that few jobs reach. Growth that takes longer to fill a device is no danger.
const longestJob = 1_000_000

// Judge sets the verdict, once all the programs are there.
func (r *Report) Judge(t *Trace) {
	var code int64
	isKnown := len(r.Programs) > 0 && !t.Failed
	for _, c := range r.Programs {
		code, isKnown = code+c.Code, isKnown && !c.Incomplete // every program stays loaded
		r.Need, r.Low, r.High = max(r.Need, c.Need), max(r.Low, c.Low+c.HeldBytes), max(r.High, c.High+c.HeldBytes)
	}
	isFirm := r.High+code <= r.Capacity
	isPredicted := len(r.Programs) > 0 && r.Programs[0].Basis == planner.Predicted
	for _, variable := range slices.Sorted(maps.Keys(t.Flags)) {
		if isPredicted && len(t.CompilerFlags(variable)) > 0 {
			r.Warnings = append(r.Warnings, variable+" has flags, and the prediction is for the defaults. With --exact they apply.")
		}
	}
	for _, c := range r.Programs {
		isFirm = isFirm && c.Verdict == planner.Fits
		if leak := c.leak(r.Capacity - code); leak != nil && t.Cut && (r.Leak == nil || leak.FailsAt < r.Leak.FailsAt) {
			r.Leak = leak
		}
	}
	switch isOver := r.Need+code > r.Capacity; {
	case r.Low > r.Capacity:
		r.Verdict = planner.DoesNotFit
	case isOver || r.Leak != nil:
		r.Verdict = planner.ProbablyNot
	case !isKnown:
		r.Verdict = planner.Unknown
	case isFirm:
		r.Fits, r.Verdict = true, planner.Fits
	default:
		r.Fits, r.Verdict = true, planner.ProbablyFits
	}
}

func (c *Checked) leak(room int64) *Leak {
	var growth int64
	for _, held := range c.Held {
		growth += held.Growth
	}
	if growth == 0 || c.Need > room || (room-c.Need)/growth > longestJob {
		return nil
	}
	most := slices.MaxFunc(c.Held, func(a, b Held) int { return cmp.Compare(a.Growth, b.Growth) })
	return &Leak{c.Function, most.Source, most.Shape, growth, (room-c.Need)/growth + 2}
}
