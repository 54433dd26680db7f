package planner_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memplan/memplan/planner"
)

const gibibyte = 1 << 30

// expertRows are real jobs, with what someone who knows them would do.
var expertRows = []struct {
	job, device string
	budget      int64
	only        []string
	actions     []string
}{
	{"llama8b-v6e16-b8", "v6e-16", 22 * gibibyte, nil, []string{"chunk", "offload_stack"}},
	{"llama8b-v6e16-b6", "v6e-16", 29 * gibibyte, []string{"chunk"}, []string{"chunk"}},
	{"nnx7b-remat-b120", "v6e-8", 0, nil, []string{"chunk"}},
	{"nnx7b-remat-b120", "v6e-8", 15 * gibibyte, []string{"chunk"}, []string{"microbatch"}},
	{"llama70b-v6e256-offload", "v6e-256", 13 * gibibyte, []string{"order"}, []string{"barrier"}},
	{"serve-decode-scan-s20", "v5e-4", 8 * gibibyte, nil, []string{"carry"}},
	{"qwen4b-v6e8-b2", "v6e-8", 13 * gibibyte, []string{"offload"}, []string{"offload_stack"}},
	{"moe7b-explicit", "v6e-8", 20 * gibibyte, []string{"offload"}, []string{"offload_state"}},
}

func actionsOf(p *planner.Proposal) (actions []string) {
	for _, e := range p.Edits {
		actions = append(actions, e.Parameters["action"].(string))
	}
	slices.Sort(actions)
	return slices.Compact(actions)
}

func TestFitDoesWhatAnExpertDoes(t *testing.T) {
	for _, c := range expertRows {
		t.Run(c.job, func(t *testing.T) {
			t.Parallel()
			plan := fit(t, job(t, "tpu/"+c.job), c.device, c.budget, c.only...)
			if !plan.Fits || plan.ExtraFLOPs > 0.1 || len(plan.Proposals) == 0 {
				t.Fatalf("it needs %d, for %.2f more FLOPs", plan.Compiled, plan.ExtraFLOPs)
			}
			if first := plan.Proposals[0]; !cmp.Equal(actionsOf(first), c.actions) || !first.Writable {
				t.Errorf("it chose: %s", first.Summary)
			}
			for _, p := range plan.Proposals {
				if strings.Contains(p.Summary, "site-packages") {
					t.Errorf("it spells out where a package is installed: %s", p.Summary)
				}
				saysItFits := p.Verdict == planner.Fits || p.Verdict == planner.ProbablyFits
				if p.Low > p.Compiled || p.High <= p.Compiled || saysItFits != p.Fits {
					t.Errorf("%s is %s at %d, from %d to %d", p.Kind, p.Verdict, p.Compiled, p.Low, p.High)
				}
			}
		})
	}
}

func BenchmarkFitJobs(b *testing.B) {
	for _, c := range expertRows {
		p, d := job(b, "tpu/"+c.job), must(planner.FindDevice(c.device))
		if c.budget > 0 {
			d = d.WithCapacity(c.budget)
		}
		b.Run(c.job, func(b *testing.B) {
			for b.Loop() {
				must(planner.Fit(b.Context(), p, d, planner.FitOptions{Only: c.only}))
			}
		})
	}
}

func TestFitPrefersWhatIsSureAndPricesAKernel(t *testing.T) {
	plan := fit(t, job(t, "tpu/nnx7b-remat-b120"), "v6e-8", 0)
	isQuicker := func(p *planner.Proposal) bool {
		return p.Verdict == planner.ProbablyFits && p.ExtraTime < plan.ExtraTime
	}
	if plan.Verdict != planner.Fits || !slices.ContainsFunc(plan.Proposals, isQuicker) || !strings.Contains(plan.Reason, "whole range") {
		t.Errorf("the verdict is %s: %s", plan.Verdict, plan.Reason)
	}
	i := slices.IndexFunc(plan.Proposals, func(p *planner.Proposal) bool { return slices.Contains(actionsOf(p), "flash_attention") })
	if i < 0 || plan.Proposals[i].Writable || !plan.Proposals[i].KeepsResults || !plan.Proposals[i].Fits {
		t.Errorf("the flash kernel is proposal %d", i)
	}
}

func TestFewerBitsAreAdviceOnly(t *testing.T) {
	for name, c := range map[string]struct {
		device string
		budget int64
		arrays string
	}{
		"serve-decode-carry-s48": {"v5e-4", 9 * gibibyte, "cache"},
		"serve-decode-scan-s20":  {"v5e-4", 8 * gibibyte, "cache"},
		"qwen4b-v6e8-b2":         {"v6e-8", 13 * gibibyte, "moments"},
	} {
		plan := fit(t, job(t, "tpu/"+name), c.device, c.budget, "precision")
		if !plan.Fits || len(plan.Proposals) == 0 || plan.Program != nil {
			t.Fatalf("%s needs %d, of %d before", name, plan.Compiled, plan.Before)
		}
		first := plan.Proposals[0]
		isSecondMoment := func(argument string) bool { return strings.Contains(argument, "nu") }
		parameters := first.Edits[0].Parameters
		narrowsSecondMoments := slices.ContainsFunc(parameters["arguments"].([]string), isSecondMoment)
		if first.KeepsResults || parameters["arrays"] != c.arrays || narrowsSecondMoments {
			t.Errorf("%s: %+v", name, first.Edits)
		}
	}
}

func TestTheNearestMissNamesAMesh(t *testing.T) {
	plan := fit(t, job(t, "tpu/qwen4b-v6e8-b2"), "v6e-8", 8*gibibyte, "chunk")
	if plan.Fits || plan.SmallestMesh == nil || plan.SmallestMesh.Devices != 16 {
		t.Errorf("it needs %d, and the mesh is %+v", plan.Compiled, plan.SmallestMesh)
	}
	for _, p := range slices.Concat(plan.Proposals, plan.Curve) {
		if p.Compiled < plan.Compiled {
			t.Errorf("this comes nearer: %s", p.Summary)
		}
	}
}

func TestFitSeesTheStacksOfAProgramWithExplicitAxes(t *testing.T) {
	plan := fit(t, job(t, "tpu/qwen4b-v6e8-explicit"), "v6e-8", 13*gibibyte, "offload")
	if !slices.ContainsFunc(plan.Proposals, func(p *planner.Proposal) bool { return slices.Contains(actionsOf(p), "offload_stack") }) {
		t.Errorf("there are %d proposals, and none for a stack", len(plan.Proposals))
	}
}
