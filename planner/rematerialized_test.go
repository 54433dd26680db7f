package planner_test

import (
	"encoding/json"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"testing"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/planner"
)

func limited(like string, usable int64) planner.Device {
	return must(planner.ParseDevice(fmt.Appendf(nil, `{"schema": 1, "like": %q, "usable": %d}`, like, usable)))
}

func TestCompiledIsWhatXLAReachesUnderALimit(t *testing.T) {
	t.Parallel()
	var cases []struct {
		Name   string
		Usable int64
		Total  int64 `json:"total_bytes"`
		Newest int64 `json:"newest_total_bytes"`
		Fits   bool
	}
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(corpusDir, "truth-limited.json"))), &cases); err != nil {
		t.Fatal(err)
	}
	near, right := 0, 0
	for _, c := range cases {
		r := must(planner.Estimate(recorded(t, c.Name), limited("h100", c.Usable), planner.Options{}))
		truth := c.Total + r.Constants
		miss := float64(r.Compiled)/float64(truth) - 1
		if miss < -predictedUnderBound || miss > predictedOverBound || r.High < max(truth, c.Newest+r.Constants) || r.Fits && !c.Fits {
			t.Errorf("%s within %d: %s with %d, at most %d; want %d", c.Name, c.Usable, r.Verdict, r.Compiled, r.High, truth)
		}
		if math.Abs(miss) <= 0.025 {
			near++
		}
		if r.Fits == c.Fits {
			right++
		}
	}
	if len(cases) < 30 || 10*near < 8*len(cases) || right < len(cases)-1 {
		t.Errorf("of %d, %d are within 2.5%% and %d have the right verdict", len(cases), near, right)
	}
}

// The compiler brings this step from 12.1 GiB to 9.8 on a device of 11 GiB, and could go further.
func TestAProgramThatFitsOnlyThroughTheCompiler(t *testing.T) {
	t.Parallel()
	const usable = 11 << 30
	p, d, roomy := recorded(t, "decoder-unrolled-b8"), limited("h100", usable), mustFind(t, "h100")
	var traced *graph.Program
	r := must(planner.Estimate(p, d, planner.Options{Trace: func(stage string, p *graph.Program) {
		if err := graph.Verify(p); err != nil {
			t.Errorf("after %s: %v", stage, err)
		}
		traced = p
	}}))
	if r.Verdict != planner.Fits || r.Peak <= usable || r.Rematerialized != r.Compiled || r.RematTime <= 0 || r.RematTime > 0.2 {
		t.Errorf("%s, from %d to %d (%d), for %.2f more time", r.Verdict, r.Peak, r.Compiled, r.Rematerialized, r.RematTime)
	}
	if len(traced.Entry.Instrs) <= len(r.Steps) {
		t.Errorf("the last stage shows %d ops, and the program asks for %d", len(traced.Entry.Instrs), len(r.Steps))
	}
	budgeted := must(planner.Estimate(p, roomy.WithCapacity(usable), planner.Options{}))
	if budgeted.Fits || budgeted.Peak != r.Peak || budgeted.Compiled != r.Peak || budgeted.Rematerialized != 0 || budgeted.RematTime != 0 {
		t.Errorf("a budget moves the figures from %d to %d and %d", r.Peak, budgeted.Peak, budgeted.Compiled)
	}
	plan := must(planner.Fit(t.Context(), p, d, planner.FitOptions{}))
	if !plan.Fits || len(plan.Proposals) > 0 || plan.Compiled != r.Compiled || plan.Peak != r.Peak {
		t.Errorf("fit gives %d proposals, and %d bytes", len(plan.Proposals), plan.Compiled)
	}
}

func TestTheLargestBatchCountsOnTheCompiler(t *testing.T) {
	t.Parallel()
	p, d := recorded(t, "mlp-b32768"), limited("h100", 4<<30)
	b := must(planner.MaxBatch(p, d, planner.Options{}))
	at := func(batch int64) *planner.Result { return must(planner.Estimate(p, d, planner.Options{Batch: batch})) }
	if top := at(b.Max); !top.Fits || top.Peak <= d.Capacity || top.Compiled != b.Peak || at(b.Max+1).Fits {
		t.Errorf("the largest batch is %d, which asks for %d and needs %d", b.Max, top.Peak, top.Compiled)
	}
	if b.Safe >= b.Max || at(b.Safe).Verdict != planner.Fits || at(b.Recommended).Verdict != planner.Fits {
		t.Errorf("of %d, %d are safe and %d recommended", b.Max, b.Safe, b.Recommended)
	}
}

// Nearly all of a scanned model's work is in its loops, and so is what the compiler repeats.
func TestWhatIsRepeatedInALoopCostsOnEveryTrip(t *testing.T) {
	const text = `HloModule m
	test {
		s = (s32[], f32[]) parameter(0)
		i = s32[] get-tuple-element(s), index=0
		n = s32[] constant(%d)
		ROOT go = pred[] compare(i, n), direction=LT
	}
	body {
		s = (s32[], f32[]) parameter(0)
		i = s32[] get-tuple-element(s), index=0
		x = f32[] get-tuple-element(s), index=1
		a = f32[1048576] broadcast(x), dimensions={}
		b = f32[] custom-call(a), custom_call_target="f"
		c = f32[1048576] custom-call(b), custom_call_target="f"
		d = f32[] custom-call(c), custom_call_target="f"
		e = f32[] custom-call(a, d), custom_call_target="f"
		one = s32[] constant(1)
		j = s32[] add(i, one)
		ROOT next = (s32[], f32[]) tuple(j, e)
	}
	ENTRY main {
		zero = s32[] constant(0)
		big = f32[1048576] parameter(0)
		x = f32[] custom-call(big, big, big, big, big), custom_call_target="f"
		s = (s32[], f32[]) tuple(zero, x)
		ROOT w = (s32[], f32[]) while(s), condition=test, body=body
	}`
	// A trip moves five arrays in six kernels, and then one more of each. The kernel before the loop moves five too.
	const move, launch = 4 << 20 / 3.35e12, 2e-6
	for _, trips := range []int{1, 99} {
		n := float64(trips)
		want := n * (move + launch) / (n*(5*move+6*launch) + 5*move + launch)
		r := mustEstimate(t, fmt.Sprintf(text, trips), limited("h100", 10<<20))
		if !r.Fits || math.Abs(r.RematTime-want) > 0.001 {
			t.Errorf("%d trips: %s, for %.3f more time, want %.3f", trips, r.Verdict, r.RematTime, want)
		}
	}
}
