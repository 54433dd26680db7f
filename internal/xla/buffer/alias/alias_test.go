package alias_test

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/testutil/testprog"
	"github.com/memplan/memplan/internal/xla/buffer/alias"
)

const parameters = "  x = f32[8] parameter(0)\n  y = f32[8] parameter(1)\n  i = s32[] parameter(2)\n"

// last returns the root of a computation of x, y and i, or if fused a fusion of that computation.
func last(t *testing.T, body string, fused bool) *graph.Instr {
	t.Helper()
	root := testprog.Parse(t, "HloModule m\nENTRY main {\n"+parameters+body+"\n}").Entry.Root
	if !fused {
		return root
	}
	return testprog.Parse(t, "HloModule m\nkernel {\n"+parameters+body+"\n}\nENTRY main {\n"+parameters+
		"ROOT f = "+root.Shape.String()+" fusion(x, y, i), kind=kLoop, calls=kernel\n}").Entry.Root
}

const updateY = "u = f32[2] slice(x), slice={[0:2]}\n d = f32[8] dynamic-update-slice(y, u, i)\n"

// A TPU writes each layer's slice of a stack on the host so.
func TestAnAsynchronousUpdateIsInPlace(t *testing.T) {
	p := testprog.Parse(t, "HloModule m\nwrite {\n"+parameters+"ROOT d = f32[8] dynamic-update-slice(y, x, i)\n}\n"+
		"ENTRY main {\n"+parameters+
		"s = ((f32[8], f32[8], s32[]), f32[8], u32[]) async-start(x, y, i), calls=write\nROOT r = f32[8] async-done(s)\n}")
	if diff := cmp.Diff([]graph.Alias{{Output: []int{1}, Operand: 1}}, alias.InPlace(p.Entry.Root.Operands[0])); diff != "" {
		t.Error(diff)
	}
}

func TestInPlace(t *testing.T) {
	for _, c := range []struct {
		name, body string
		fused      bool
		want       []graph.Alias
	}{
		{"an add", "ROOT r = f32[8] add(x, y)", false, nil},
		{"an update", "ROOT r = f32[8] dynamic-update-slice(x, y, i)", false, []graph.Alias{{}}},
		{"a fused update behind a view", updateY + "ROOT r = f32[2,4] bitcast(d)", true, []graph.Alias{{Operand: 1}}},
		{"one output of a fusion", updateY + "ROOT r = (f32[2], f32[8]) tuple(u, d)", true, []graph.Alias{{Output: []int{1}, Operand: 1}}},
		{"a fused update that is then changed", updateY + "ROOT r = f32[8] negate(d)", true, nil},
		{"a fused update of a computed array", "n = f32[8] negate(x)\n ROOT r = f32[8] dynamic-update-slice(n, y, i)", true, nil},
	} {
		if diff := cmp.Diff(c.want, alias.InPlace(last(t, c.body, c.fused)), cmpopts.EquateEmpty()); diff != "" {
			t.Errorf("%s (-want +got):\n%s", c.name, diff)
		}
	}
}

func TestMayShareWithTheFirstOperand(t *testing.T) {
	const window = "w = f32[2] dynamic-slice(x, i), dynamic_slice_sizes={2}\n n = f32[2] negate(w)\n"
	for _, c := range []struct {
		name, body  string
		fused, want bool
	}{
		{"an add", "ROOT r = f32[8] add(x, y)", false, true},
		{"a copy", "ROOT r = f32[8] copy(x)", false, false},
		{"a reverse", "ROOT r = f32[8] reverse(x), dimensions={0}", false, false},
		{"a convert", "ROOT r = s32[8] convert(x)", false, false},
		{"a fused convert to the same width", "ROOT r = s32[8] convert(x)", true, true},
		{"a fused convert to another width", "ROOT r = f16[8] convert(x)", true, false},
		{"a fusion that reverses it", "v = f32[8] reverse(x), dimensions={0}\n ROOT r = f32[8] add(v, x)", true, false},
		{"a fusion that reverses another", "v = f32[8] reverse(y), dimensions={0}\n ROOT r = f32[8] add(v, x)", true, true},
		{"an update of the window that it read", window + "ROOT r = f32[8] dynamic-update-slice(x, n, i)", true, true},
		{"an update of another window", window + "j = s32[] negate(i)\n ROOT r = f32[8] dynamic-update-slice(x, n, j)", true, false},
	} {
		user := last(t, c.body, c.fused)
		if got := alias.SameSize.MayShare(user.Operands[0], user, -1); got != c.want {
			t.Errorf("%s: got %v", c.name, got)
		}
	}
}
