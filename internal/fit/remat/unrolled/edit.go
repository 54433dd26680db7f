package unrolled

import (
	"fmt"

	"github.com/memplan/memplan/internal/fit"
	"github.com/memplan/memplan/internal/ir/source"
)

// code is a piece of the source that runs several times. It is one of these:
//
//   - the line at Source;
//   - the lines of a function, from Source to lastLine;
//   - the layers that Scope names, with a * for each number;
//   - the sequence of layers from Scope to lastScope.
type code struct {
	fit.Site
	function  string
	lastLine  int
	lastScope string
}

// isSequence reports whether the runs are of different code, so that only groups of them are worth wrapping.
func (c code) isSequence() bool { return c.lastScope != "" }

// words gives the name of the code, and what its runs are called.
func (c code) words() (name, runs string) {
	switch {
	case c.isSequence():
		return fmt.Sprintf("the layers from %s to %s", c.Scope, c.lastScope), "layers"
	case c.Scope != "":
		return "each layer " + c.Scope, "layers"
	case c.lastLine > 0:
		return fmt.Sprintf("the code of %s at %s-%d", c.function, source.Brief(c.Source), c.lastLine), "runs"
	}
	return "the code at " + source.Brief(c.Source), "runs"
}

// wrapping wraps the first runs of some code in checkpoints, a group of them to each.
type wrapping struct {
	code
	runs, first, group int
	policy             fit.Policy
}

func (e wrapping) Parameters() map[string]any {
	parameters := map[string]any{
		"action": "checkpoint", "policy": string(e.policy),
		"runs": e.runs, "first": e.first, "group": e.group,
	}
	if e.lastLine > 0 {
		parameters["function"], parameters["last_line"] = e.function, e.lastLine
	}
	if e.isSequence() {
		parameters["last_scope"] = e.lastScope
	}
	return parameters
}

func (e wrapping) Sentence(f *fit.Framework) string {
	name, runs := e.words()
	if e.isOption(f) {
		return fmt.Sprintf("Set %s, to recompute %s.", e.policy.Option(), name)
	}
	text := fmt.Sprintf("Wrap %s in %s", name, e.checkpointIn(f).Checkpoint)
	if e.policy != "" {
		text += " with " + e.policy.Argument()
	}
	if e.first < e.runs {
		text += fmt.Sprintf(", for the first %d of the %d %s", e.first, e.runs, runs)
	}
	if e.group > 1 {
		text += fmt.Sprintf(", %d %s to each %s", e.group, runs, f.Wrapped)
	}
	return text + "."
}

// recomputing is what a free plan does: of the forward pass's products, it repeats so many.
type recomputing struct {
	fit.Site
	products, repeated int
}

func (e recomputing) Parameters() map[string]any {
	return map[string]any{"action": "recompute", "products": e.products, "repeated_products": e.repeated}
}

func (e recomputing) Sentence(*fit.Framework) string {
	if e.repeated == 0 {
		return "Recompute cheap activations in the backward pass, but no matrix product or convolution."
	}
	return fmt.Sprintf("Recompute activations in the backward pass, with %d of the %d forward matrix products and convolutions.",
		e.repeated, e.products)
}

func (recomputing) Code(*fit.Framework) string { return "" }
