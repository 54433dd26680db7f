package planner_test

import (
	"encoding/json"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/read"
	"github.com/memplan/memplan/planner"
)

const corpusDir = "../testdata/hlo"

// The errors allowed, as shares of the compiler's total. Too low is the worse fault: it says that a program fits.
const (
	scheduledBound       = 0.001
	predictedMedianBound = 0.01
	predictedUnderBound  = 0.05
	predictedOverBound   = 0.15
)

// corpusCase is a program's file, with the compiler's figures for it on an H100.
type corpusCase struct {
	name, path string
	Total      int64 `json:"total_bytes"`
	Newest     int64 `json:"newest_total_bytes"`
	Devices    int   `json:"devices"`
}

// corpusCases lists the programs from before optimization, or the scheduled ones.
func corpusCases(t *testing.T, scheduled bool) []corpusCase {
	t.Helper()
	text, err := os.ReadFile(filepath.Join(corpusDir, "truth.json"))
	if err != nil {
		t.Fatal(err)
	}
	var truths map[string]corpusCase
	if err := json.Unmarshal(text, &truths); err != nil {
		t.Fatal(err)
	}
	paths, err := filepath.Glob(filepath.Join(corpusDir, "*.hlo.gz"))
	if err != nil {
		t.Fatal(err)
	}
	var cases []corpusCase
	for _, path := range paths {
		name, after := strings.CutSuffix(strings.TrimSuffix(filepath.Base(path), ".hlo.gz"), ".after")
		c, known := truths[name]
		if !known {
			t.Fatalf("truth.json lacks %s", name)
		}
		if c.name, c.path = name, path; after == scheduled {
			cases = append(cases, c)
		}
	}
	if len(cases) == 0 || !scheduled && len(cases) != len(truths) {
		t.Fatalf("%s holds %d such programs, and truth.json lists %d", corpusDir, len(cases), len(truths))
	}
	return cases
}

func (c corpusCase) load(t *testing.T) *graph.Program {
	t.Helper()
	p, err := read.Program(c.path, nil, "")
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// estimate also verifies the program after each stage, and checks that the result adds up.
func (c corpusCase) estimate(t *testing.T, p *graph.Program, device string) *planner.Result {
	t.Helper()
	d, err := planner.FindDevice(device)
	if err != nil {
		t.Fatal(err)
	}
	traced := false
	r, err := planner.Estimate(p, d, planner.Options{Partitions: c.Devices, Trace: func(stage string, p *graph.Program) {
		traced = true
		if err := graph.Verify(p); err != nil {
			t.Fatalf("%s, after %s: %v", device, stage, err)
		}
	}})
	if err != nil {
		t.Fatalf("%s: %v", device, err)
	}
	if !traced {
		t.Errorf("%s: no stage was traced", device)
	}
	var held int64
	for _, b := range r.Buffers {
		held += b.Bytes
	}
	if r.Unused < 0 || held+r.Unused != r.Peak {
		t.Errorf("%s: buffers of %d and %d unused do not make the peak of %d", device, held, r.Unused, r.Peak)
	}
	if live := r.Steps[r.PeakStep].Live; live != held {
		t.Errorf("%s: %d is live at the peak step, but its buffers hold %d", device, live, held)
	}
	return r
}

// miss is the signed error of a result. The compiler's total leaves out constants.
func (c corpusCase) miss(r *planner.Result) float64 {
	return float64(r.Peak-r.Constants)/float64(c.Total) - 1
}

func TestCorpusScheduled(t *testing.T) {
	for _, c := range corpusCases(t, true) {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			r := c.estimate(t, c.load(t), "h100")
			if miss := c.miss(r); r.Basis != planner.Scheduled || math.Abs(miss) > scheduledBound {
				t.Errorf("the %s figure is off by %+.3f%%", r.Basis, 100*miss)
			}
		})
	}
}

func TestCorpusPredicted(t *testing.T) {
	var lock sync.Mutex
	misses := map[string]float64{}
	cases := corpusCases(t, false)
	t.Cleanup(func() { // runs once the parallel subtests are done
		if len(misses) < len(cases) { // some failed, or -run chose a few
			return
		}
		median := slices.Sorted(maps.Values(misses))[len(misses)/2]
		t.Logf("the median error of %d programs is %.2f%%", len(misses), 100*median)
		if median > predictedMedianBound {
			t.Errorf("the median error is over %g%%", 100*predictedMedianBound)
		}
	})
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			p := c.load(t)
			c.estimate(t, p, "v5e")
			r := c.estimate(t, p, "h100")
			miss := c.miss(r)
			t.Logf("off by %+.2f%%", 100*miss)
			if r.Basis != planner.Predicted || miss < -predictedUnderBound || miss > predictedOverBound {
				t.Errorf("the %s figure is not within -%g%% to +%g%%", r.Basis, 100*predictedUnderBound, 100*predictedOverBound)
			}
			if r.High-r.Constants < c.Newest {
				t.Errorf("the range ends at %d, and the newest JAX needs %d", r.High-r.Constants, c.Newest)
			}
			lock.Lock()
			defer lock.Unlock()
			misses[c.name] = math.Abs(miss)
		})
	}
}
