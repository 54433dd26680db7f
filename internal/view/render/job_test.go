package render

import (
	"strings"
	"testing"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/explain/job"
	"github.com/memplan/memplan/planner"
)

func TestAJobThatFailedAmongItsInitializers(t *testing.T) {
	r := &job.Report{Device: "v6e", Capacity: 1000, Need: 141, Failed: true, Verdict: planner.Unknown}
	result := &planner.Result{Peak: 1, Steps: []planner.Step{{Instr: &graph.Instr{}}}}
	for need := range int64(141) {
		r.Programs = append(r.Programs, &job.Checked{Result: result, Function: "initializer", Need: need + 1})
	}
	p := &Page{Width: 100}
	p.Job(r)
	text := p.text.String()
	isFolded := strings.Contains(text, "initializer, the largest of 141") && strings.Count(text, "\n") < 40
	if !strings.HasPrefix(text, "No verdict on v6e: the script failed.") || !isFolded {
		t.Errorf("got\n%s", text)
	}
}
