package logs

import "strings"

// cupyPhrases read OutOfMemoryError in cupy/cuda/memory.pyx, whose figures have commas.
var cupyPhrases = []phrase{
	on(`Out of memory allocating ([\d,]+) bytes \(allocated so far: ([\d,]+) bytes (?:, limit set to: ([\d,]+) bytes)?`,
		func(w *writer, m []string) {
			for i := range m {
				m[i] = strings.ReplaceAll(m[i], ",", "")
			}
			w.open(CuPy, HBM).set(m, Requested, Used, Allowed)
		}),
}
