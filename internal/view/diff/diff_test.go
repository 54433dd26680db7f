package diff_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/memplan/memplan/internal/view/diff"
)

func TestMovedLinesAndCheckoutsMatch(t *testing.T) {
	before := diff.Snapshot{Peak: 130, Buffers: []diff.Buffer{
		{"temporary", "/a/net.py:10", "layer_1", 40}, {"temporary", "/a/net.py:10", "layer_2", 40},
		{"output", "/a/net.py:20", "layer_1", 30}, {"temporary", "/a/net.py:40", "loss", 20},
	}}
	after := diff.Snapshot{Peak: 155, Unused: 5, Buffers: []diff.Buffer{
		{"temporary", "/b/net.py:20", "layer_1", 120}, {"temporary", "/b/net.py:30", "layer_1", 30},
	}}
	want := []diff.Change{
		{Kind: "made", Source: "/b/net.py:20", Scope: "layer_*", Old: 80, New: 120, Growth: 40},
		{Kind: "made", Source: "/a/net.py:40", Scope: "loss", Old: 20, Growth: -20},
		{Kind: "unused", New: 5, Growth: 5},
	}
	if got := cmp.Diff(want, diff.Compare(before, after).Changes); got != "" {
		t.Error(got)
	}
}

func TestWhatXLAReachesIsSaid(t *testing.T) {
	before, after := diff.Snapshot{Peak: 2 << 30}, diff.Snapshot{Peak: 5 << 30, Compiled: 3 << 30}
	if got := diff.Compare(before, after).Warnings; len(got) != 1 || !strings.Contains(got[0], "from 2.00 GiB to 3.00 GiB") {
		t.Errorf("got %q", got)
	}
}

func TestReadRefusals(t *testing.T) {
	for text, want := range map[string]string{
		`{"schema": 1, "peak_bytes": 8`:                                "cut off",
		`{"schema": 2, "buffers": []}`:                                 "newer",
		`{"schema": 1, "max_batch": 8}`:                                "not from memplan check",
		`{"schema": 1, "peak_bytes": 8, "buffers": [{"bytes": 5}]}`:    "do not add up",
		`{"schema": 1, "devices": [{"peak_bytes": 0, "buffers": []}]}`: "<nil>",
	} {
		if _, err := diff.Read([]byte(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s gave %v", text, err)
		}
	}
}
