package fit

import (
	"fmt"
	"reflect"
	"strings"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir/source"
)

// An Edit is one thing to do to a program's source. Each way to save memory has types of its own for them, which
// embed a [Site] and hold plain values, with no pointers into the program.
type Edit interface {
	Where() Site
	// Parameters says what to do there, by the names that the JSON has. "action" tells the types of edit apart.
	Parameters() map[string]any
	// Sentence says the same to a person: "Wrap the code at models.py:32 in jax.checkpoint."
	Sentence(*Framework) string
	// Code is a sample of Python that makes the edit, or "" if there is none.
	Code(*Framework) string
}

// A Joiner is an edit that shares one sentence with the edits of its type that follow it.
type Joiner interface {
	// Join is given all of them, itself first.
	Join(f *Framework, edits []Edit) string
}

// Site is where an edit is made. What is unknown, or does not apply, is empty.
type Site struct {
	// Source is file:line, and Scope is a layer's name.
	Source, Scope string
	// Arguments names arguments of the program.
	Arguments []string
}

// SiteOf is the line and the layer that made an op.
func SiteOf(o *graph.Origin) Site { return Site{Source: source.Line(o), Scope: source.Scope(o)} }

// Where is a method of each edit that embeds the site.
func (s Site) Where() Site { return s }

// At says where the site is, with a space before it, or is "".
func (s Site) At() string {
	switch {
	case s.Source != "":
		return " at " + source.Brief(s.Source)
	case s.Scope != "":
		return " of " + s.Scope
	}
	return ""
}

// Named gives the first of the site's arguments, and counts the others.
func (s Site) Named() string {
	switch len(s.Arguments) {
	case 0:
		return ""
	case 1, 2:
		return strings.Join(s.Arguments, " and ")
	}
	return fmt.Sprintf("%s and %d more", s.Arguments[0], len(s.Arguments)-1)
}

// Summary says in a sentence or a few what some edits do.
func Summary(f *Framework, edits []Edit) string {
	var sentences []string
	for len(edits) > 0 {
		joiner, joins := edits[0].(Joiner)
		n := 1
		for joins && n < len(edits) && reflect.TypeOf(edits[n]) == reflect.TypeOf(edits[0]) {
			n++
		}
		if joins {
			sentences = append(sentences, joiner.Join(f, edits[:n]))
		} else {
			sentences = append(sentences, edits[0].Sentence(f))
		}
		edits = edits[n:]
	}
	return strings.Join(sentences, " ")
}
