package simplify_test

import (
	"testing"

	"github.com/memplan/memplan/internal/testutil/testprog"
	"github.com/memplan/memplan/internal/xla/pass/simplify"
)

// A kernel of one op on two parameters looks like a reducer.
func TestKernelsAreMergedOnlyIfTheyComputeTheSame(t *testing.T) {
	const summed = ", rhs_contracting_dims={0}, lhs_contracting_dims="
	for _, c := range []struct {
		first, second string
		merged        bool
	}{
		{"add(x, y)", "add(y, x)", true},
		{"subtract(x, y)", "subtract(y, x)", false},
		{"dot(x, y)" + summed + "{0}", "dot(x, y)" + summed + "{1}", false},
	} {
		const start = " { x = f32[8,8] parameter(0)  y = f32[8,8] parameter(1)  ROOT r = f32[8,8] "
		p := testprog.Entry(t, `x = f32[8,8] parameter(0)  y = f32[8,8] parameter(1)
			a = f32[8,8] fusion(x, y), kind=kCustom, calls=first  b = f32[8,8] fusion(x, y), kind=kCustom, calls=second
			ROOT r = f32[8,8] divide(a, b)`, "first"+start+c.first+" }", "second"+start+c.second+" }")
		simplify.MergeEqual(p.Entry)
		if both := p.Entry.Root.Operands; both[0] == both[1] != c.merged {
			t.Errorf("%+v: it is otherwise", c)
		}
	}
}
