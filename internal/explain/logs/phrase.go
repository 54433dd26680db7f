package logs

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

// phrases are those of every reader. Where two start at one place, the earlier wins.
var phrases = slices.Concat(
	tpuCompilePhrases, tpuRunPhrases, gpuPhrases, listPhrases, rematPhrases, bfcPhrases, pytorchPhrases, cupyPhrases, hostPhrases,
	driverPhrases, serverPhrases, killPhrases, settingPhrases,
)

// A phrase is a piece of a report, and what to do on meeting it. The strings are the pattern's groups.
type phrase struct {
	pattern func() *regexp.Regexp
	read    func(w *writer, m []string)
	// mark, if there is one, is in every match of a pattern that does not start with plain text.
	mark string
	// isDetail says that the phrase means nothing unless a report of its kind is open.
	isDetail bool
	kind     Kind
}

var shorthand = strings.NewReplacer(
	" ", "",
	"SIZE", `(\d+(?:\.\d+)?(?:[KMGTPE]iB|[KMGTP]|B|bytes))`,
	"NUMBER", `(\d+)`,
	"AMOUNT", `(\d+(?:\.\d+)?(?:[KMGTPE]iB|B)|\d+)`,
)

// on makes a phrase. The pattern's spaces are only for the eye, and SIZE, NUMBER and AMOUNT, which is either, are groups.
// It should start with plain text, which is searched for many times faster.
func on(pattern string, read func(w *writer, m []string)) phrase {
	return phrase{pattern: lazy(shorthand.Replace(pattern)), read: read}
}

// lazy puts off compiling a pattern, since most commands read no log.
func lazy(pattern string) func() *regexp.Regexp {
	return sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(pattern) })
}

func (p phrase) marked(mark string) phrase {
	p.mark = mark
	return p
}

// within makes a phrase that means something only in a report of one kind.
func within(kind Kind, pattern string, read func(r *Report, m []string)) phrase {
	p := on(pattern, func(w *writer, m []string) {
		if w.in(kind) {
			read(w.report, m)
		}
	})
	p.isDetail, p.kind = true, kind
	return p
}

// states makes a phrase whose groups are figures.
func states(kind Kind, pattern string, figures ...Figure) phrase {
	return within(kind, pattern, func(r *Report, m []string) { r.set(m, figures...) })
}

// opens makes a phrase that starts a report, and whose groups are figures.
func opens(kind Kind, space, pattern string, figures ...Figure) phrase {
	return on(pattern, func(w *writer, m []string) { w.open(kind, space).set(m, figures...) })
}
