package planner_test

import (
	"encoding/json"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/memplan/memplan/internal/read"
	"github.com/memplan/memplan/planner"
)

func TestAgainstARealCard(t *testing.T) {
	t.Parallel()
	const folder, limit = "../testdata/card", 16 << 30
	var truths map[string]struct {
		Total int64 `json:"total_bytes"`
	}
	if err := json.Unmarshal(must(os.ReadFile(filepath.Join(folder, "truth.json"))), &truths); err != nil {
		t.Fatal(err)
	}
	var misses []float64
	for name, truth := range truths {
		p := must(read.Program(filepath.Join(folder, name+".mlir.gz"), nil, ""))
		r := must(planner.Estimate(p, mustFind(t, "h100").WithCapacity(limit), planner.Options{}))
		miss := float64(r.Compiled-r.Constants)/float64(truth.Total) - 1
		misses = append(misses, math.Abs(miss))
		t.Logf("%s: %+.2f%%, from %d to %d, for %d", name, 100*miss, r.Low, r.High, truth.Total)
		if truth.Total > r.High {
			t.Errorf("%s: the card needs %d, and the range ends at %d", name, truth.Total, r.High)
		}
	}
	if slices.Sort(misses); misses[len(misses)/2] > predictedMedianBound {
		t.Errorf("the median error is %.2f%%", 100*misses[len(misses)/2])
	}
}
