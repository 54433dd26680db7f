package diagnose

import (
	"slices"

	"github.com/memplan/memplan/internal/base/units"
	"github.com/memplan/memplan/internal/explain/logs"
	"github.com/memplan/memplan/planner"
)

// Options are what the user knows and a log may not say.
type Options struct {
	// Device is nil, and Memory 0, if they were not given.
	Device *planner.Device
	Memory int64
	// Graph says that the program was given too.
	Graph bool
}

// An inquiry turns one report into its finding.
type inquiry struct {
	*Finding
	report  *logs.Report
	setting logs.Setting
	options Options
	// devices are those that the report could be from.
	devices []planner.Device
}

var rules = map[logs.Kind]func(*inquiry){
	logs.TPUCompile:  (*inquiry).tpuCompile,
	logs.XLAGPU:      (*inquiry).xlaRun,
	logs.BFC:         (*inquiry).allocator,
	logs.TPURun:      (*inquiry).tpuRun,
	logs.PyTorch:     (*inquiry).pytorch,
	logs.Pinned:      (*inquiry).pinned,
	logs.NumPy:       (*inquiry).numpy,
	logs.Julia:       (*inquiry).julia,
	logs.BadAlloc:    (*inquiry).badAlloc,
	logs.Remat:       (*inquiry).rematWarning,
	logs.Retried:     (*inquiry).retried,
	logs.SparseCore:  (*inquiry).sparseCoreScratch,
	logs.BaseLimit:   (*inquiry).baseLimit,
	logs.ServerStart: (*inquiry).serverStart,
	logs.KVCache:     (*inquiry).kvCache,
	logs.MPS:         (*inquiry).mps,
	logs.CuPy:        (*inquiry).cupy,
	logs.Startup:     (*inquiry).startup,
	logs.Library:     (*inquiry).library,
	logs.Driver:      (*inquiry).driver,
	logs.Backoff:     (*inquiry).backoff,
	logs.Killed:      (*inquiry).killed,
	logs.Compiled:    (*inquiry).compiled,
}

// Log explains each report in a log, the most telling first. Warnings are left out if there is a failure.
func Log(log *logs.Log, options Options) []*Finding {
	var findings []*Finding
	for _, r := range log.Reports {
		if slices.ContainsFunc(log.Reports, func(o *logs.Report) bool { return supersedes(o, r) }) {
			continue
		}
		f := &Finding{
			Space: r.Space, Cause: Unknown,
			Used: r.Figures[logs.Used], Limit: r.Figures[logs.Limit], Requested: r.Figures[logs.Requested],
		}
		q := &inquiry{Finding: f, report: r, setting: log.Setting, options: options}
		remark := q.findDevice()
		rules[r.Kind](q)
		q.noteRefusal()
		if remark != "" {
			q.Note("%s", remark)
		}
		findings = append(findings, f)
	}
	// A finding that names a cause tells more than one that cannot.
	slices.SortStableFunc(findings, func(a, b *Finding) int { return a.rank() - b.rank() })
	return findings
}

// supersedes reports whether one report leaves nothing for another to say.
func supersedes(r, other *logs.Report) bool {
	switch {
	case other.Kind == logs.Driver: // it is quoted by failures, and by the allocator as it tries again with less
		return r.Kind < logs.Killed || r.Kind == logs.Backoff
	case other.Kind == logs.Killed && other.By == "": // a launcher kills the rest when one process fails
		return r.Kind < logs.Killed
	case !other.Kind.Failed():
		return r.Kind.Failed() && r.Kind != logs.Driver
	}
	return r.Restates(other)
}

// rank is -1 for a finding that names a cause, and higher for one that tells less.
func (f *Finding) rank() int { return slices.Index([]Cause{Unknown, None}, f.Cause) }

// figure is 0 if the log does not state it.
func (q *inquiry) figure(f logs.Figure) int64 { return q.report.Figures[f] }

// bytes prints as a size.
type bytes int64

func (b bytes) String() string { return units.Format(int64(b)) }

// near reports whether two sizes differ by at most a share of the second.
func near(a, b int64, share float64) bool { return float64(max(a-b, b-a)) <= share*float64(b) }

func plural(count int64, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return units.Count(count) + " " + noun + "s"
}
