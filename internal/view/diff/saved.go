package diff

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/memplan/memplan/planner"
)

// Snapshot is the part of check's JSON that is compared.
type Snapshot struct {
	Module string `json:"module"`
	Device string `json:"device"`
	Basis  string `json:"basis"`
	Peak   int64  `json:"peak_bytes"`
	// Compiled is 0 in a result that was saved without it.
	Compiled int64    `json:"compiled_bytes"`
	Unused   int64    `json:"unused_bytes"`
	Buffers  []Buffer `json:"buffers"`
}

// Buffer is one that is live at the peak.
type Buffer struct {
	Kind   string `json:"kind"`
	Source string `json:"source"`
	Scope  string `json:"scope"`
	Bytes  int64  `json:"bytes"`
}

// SnapshotOf takes a fresh result through its JSON, so that it compares just as its saved copy would.
func SnapshotOf(r *planner.Result) (s Snapshot, _ error) {
	text, err := json.Marshal(r)
	if err == nil {
		err = json.Unmarshal(text, &s)
	}
	return s, err
}

// Read reads what check --json printed: one result, or one for each of several devices.
func Read(text []byte) ([]Snapshot, error) {
	var saved struct {
		Schema int `json:"schema"`
		Snapshot
		Devices []Snapshot `json:"devices"`
	}
	if err := json.Unmarshal(text, &saved); err != nil {
		return nil, fmt.Errorf("the saved result is damaged or cut off (%w); save it again with memplan check --json", err)
	}
	if saved.Schema > 1 {
		return nil, fmt.Errorf("the result has schema %d, which is from a newer memplan; use that one", saved.Schema)
	}
	if len(saved.Devices) == 0 {
		saved.Devices = []Snapshot{saved.Snapshot}
	}
	for _, s := range saved.Devices {
		if s.Buffers == nil {
			return nil, errors.New("this JSON is not from memplan check, which lists the buffers that diff compares")
		}
		if !s.addsUp() {
			return nil, errors.New("the result's buffers do not add up to its peak; save it again with memplan check --json")
		}
	}
	return saved.Devices, nil
}

// reached is the peak after the compiler's own rematerialization.
func (s Snapshot) reached() int64 { return cmp.Or(s.Compiled, s.Peak) }

// addsUp reports whether the buffers and the unused memory make up the peak. It subtracts, so that no sum can overflow.
func (s Snapshot) addsUp() bool {
	rest := s.Peak
	for _, b := range s.Buffers {
		rest -= b.Bytes
		if b.Bytes < 0 || rest < 0 {
			break
		}
	}
	return rest == s.Unused && rest >= 0
}
