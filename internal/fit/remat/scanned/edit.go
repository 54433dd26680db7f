package scanned

import (
	"fmt"
	"go/token"
	"slices"
	"strings"

	"github.com/memplan/memplan/internal/fit"
	"github.com/memplan/memplan/internal/ir/source"
)

// loopSite is the forward loop that an edit is made to.
type loopSite struct {
	fit.Site
	// loop is the instruction's name, and body that of the function that it calls, or "".
	loop, body string
}

func (s loopSite) name(f *fit.Framework) string {
	if s.Source != "" {
		return "the " + f.Loop + " at " + source.Brief(s.Source)
	}
	return "the " + f.Loop + " " + s.loop
}

// function names the body in a sample. The name is from the program's file, and must not become other code.
func (s loopSite) function() string {
	if s.body == "__call__" || !token.IsIdentifier(s.body) {
		return "body"
	}
	return s.body
}

// scansModule reports whether the loop is Linen's scan of a module, and not JAX's of a function.
func (s loopSite) scansModule(f *fit.Framework) bool {
	return f.Layers == fit.Linen && (s.body == "" || s.body == "__call__")
}

// checkpointIn gives the framework whose checkpoint takes the body. Linen's takes only modules, and Keras's no options.
func (s loopSite) checkpointIn(f *fit.Framework) *fit.Framework {
	if f.Layers == fit.Keras || f.Layers == fit.Linen && !s.scansModule(f) {
		return fit.JAX
	}
	return f
}

// bodyCheckpoint wraps a loop's body in a checkpoint.
type bodyCheckpoint struct {
	loopSite
	policy fit.Policy
}

func (e bodyCheckpoint) Parameters() map[string]any {
	return map[string]any{"action": "checkpoint_body", "loop": e.loop, "function": e.body, "policy": string(e.policy)}
}

func (e bodyCheckpoint) Sentence(f *fit.Framework) string { return e.Join(f, []fit.Edit{e}) }

func (e bodyCheckpoint) Join(f *fit.Framework, edits []fit.Edit) string {
	bodies := listOnce(edits, func(e bodyCheckpoint) string {
		if e.body == "" {
			return "the body of " + e.name(f)
		}
		return fmt.Sprintf("%s, the body of %s,", e.body, e.name(f))
	})
	if f.Library == fit.MaxText {
		return fmt.Sprintf("Set %s, to recompute %s.", e.policy.Option(), strings.TrimSuffix(bodies, ","))
	}
	return fmt.Sprintf("Wrap %s in %s.", bodies, checkpointWords(e.checkpointIn(f), e.policy))
}

func (e bodyCheckpoint) Code(f *fit.Framework) string {
	// A flag that is closed over needs no static_argnums.
	const module = `class Recomputed(Block):  # scan this in place of Block, with the scan's old name= to keep the weights' names
    def __call__(self, x, *args):
        return %s(self, x)`
	switch {
	case f.Library == fit.MaxText:
		return e.policy.Option()
	case e.scansModule(f):
		return fmt.Sprintf(module, f.Checkpointed("lambda self, x: Block.__call__(self, x, *args)", e.policy.Argument(), f.InLoop))
	}
	return e.function() + " = " + e.checkpointIn(f).Checkpointed(e.function(), e.policy.Argument(), f.InLoop)
}

// nesting splits a loop into an outer and an inner one, and wraps the inner in a checkpoint.
type nesting struct {
	loopSite
	outer, inner int64
}

func (e nesting) Parameters() map[string]any {
	return map[string]any{"action": "nest_loop", "loop": e.loop, "outer_steps": e.outer, "inner_steps": e.inner}
}

func (e nesting) Sentence(f *fit.Framework) string { return e.Join(f, []fit.Edit{e}) }

func (e nesting) Join(f *fit.Framework, edits []fit.Edit) string {
	loops := listOnce(edits, func(e nesting) string {
		return fmt.Sprintf("%s into an outer %s of %d steps over an inner one of %d", e.name(f), f.Loop, e.outer, e.inner)
	})
	checkpoint := checkpointWords(e.checkpointIn(f), "")
	return fmt.Sprintf("Split %s, and wrap the function that runs the inner %s in %s.", loops, f.Loop, checkpoint)
}

func (e nesting) Code(f *fit.Framework) string {
	if !f.IsJAX() || e.scansModule(f) { // two of Linen's scans would give the weights other shapes
		return ""
	}
	const code = `def inner(carry, xs):
    return jax.lax.scan(%s, carry, xs, length=%[3]d)

xs = jax.tree.map(lambda x: x.reshape(%[2]d, %[3]d, *x.shape[1:]), xs)
carry, ys = jax.lax.scan(%[4]s, carry, xs, length=%[2]d)
ys = jax.tree.map(lambda y: y.reshape(%[5]d, *y.shape[2:]), ys)`
	return fmt.Sprintf(code, e.function(), e.outer, e.inner, e.checkpointIn(f).Checkpointed("inner", f.InLoop), e.outer*e.inner)
}

// restacking is what a free plan does to a loop of so many steps.
type restacking struct {
	loopSite
	stacksBefore, stacks  int
	steps, chunks, length int64
}

func (e restacking) Parameters() map[string]any {
	return map[string]any{
		"action": "restack", "loop": e.loop,
		"stacks_before": e.stacksBefore, "stacks": e.stacks, "chunks": e.chunks, "chunk_steps": e.length,
	}
}

func (e restacking) Sentence(f *fit.Framework) string { return e.Join(f, []fit.Edit{e}) }

func (restacking) Join(f *fit.Framework, edits []fit.Edit) string {
	var parts []string
	for _, e := range edits {
		parts = append(parts, e.(restacking).clause(f))
	}
	text := "In " + strings.Join(parts, "; in ")
	if shown := 2; len(parts) > shown+1 {
		text = fmt.Sprintf("In %s; and likewise in %d more %ss", strings.Join(parts[:shown], "; in "), len(parts)-shown, f.Loop)
	}
	return text + "."
}

func (e restacking) clause(f *fit.Framework) string {
	text := fmt.Sprintf("%s, stack %d of a step's values, where it now stacks %d, and recompute the rest",
		e.name(f), e.stacks, e.stacksBefore)
	if e.chunks > 0 {
		text += fmt.Sprintf(", and run the first %d of its %d steps again in chunks of %d", e.chunks*e.length, e.steps, e.length)
	}
	return text
}

func (restacking) Code(*fit.Framework) string { return "" }

// listOnce joins the phrases of some edits. Several loops may come from one line, which is then named once.
func listOnce[E fit.Edit](edits []fit.Edit, phrase func(E) string) string {
	var phrases []string
	for _, e := range edits {
		if text := phrase(e.(E)); !slices.Contains(phrases, text) {
			phrases = append(phrases, text)
		}
	}
	return strings.Join(phrases, " and ")
}

// checkpointWords names the wrapper for the body of a loop, with its arguments.
func checkpointWords(f *fit.Framework, policy fit.Policy) string {
	arguments := slices.DeleteFunc([]string{policy.Argument(), f.InLoop}, func(s string) bool { return s == "" })
	if len(arguments) == 0 {
		return f.Checkpoint
	}
	return f.Checkpoint + ", with " + strings.Join(arguments, " and ")
}
