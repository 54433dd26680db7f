package planner_test

import (
	"fmt"
	"testing"
)

// The sizes are XLA's, for an H100, in JAX 0.10.2 and 0.12.1 alike. The program is lax.cond(p, onTrue, onFalse, x @ x).
func TestConditionalsOnAGPU(t *testing.T) {
	const (
		arrayBytes = 64 << 20
		pass       = "ROOT y = f32[4096,4096] parameter(0)"
		sine       = "y = f32[4096,4096] parameter(0)  ROOT z = f32[4096,4096] sine(y)"
		cosine     = "y = f32[4096,4096] parameter(0)  ROOT z = f32[4096,4096] cosine(y)"
		update     = `y = f32[4096,4096] parameter(0)  i = s32[] constant(0)  one = f32[] constant(1)
			row = f32[1,4096] broadcast(one), dimensions={}  ROOT z = f32[4096,4096] dynamic-update-slice(y, row, i, i)`
	)
	for name, c := range map[string]struct {
		onTrue, onFalse string
		arrays          int64
	}{
		"a first branch that passes its operand on needs no copy": {pass, sine, 2},
		"a second one does":                  {sine, pass, 3},
		"so does one beside an update":       {pass, update, 3},
		"two cheap branches become a select": {cosine, sine, 2},
	} {
		text := fmt.Sprintf(`HloModule m
			onFalse { %s }
			onTrue { %s }
			ENTRY e {
				p = pred[] parameter(0)  x = f32[4096,4096] parameter(1)  index = s32[] convert(p)
				product = f32[4096,4096] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}
				ROOT r = f32[4096,4096] conditional(index, product, product), branch_computations={onFalse, onTrue}
			}`, c.onFalse, c.onTrue)
		if got := mustEstimate(t, text, mustFind(t, "h100")).Peak / arrayBytes; got != c.arrays {
			t.Errorf("%s: the peak holds %d arrays, want %d", name, got, c.arrays)
		}
	}
}

// The totals are those of JAX 0.12.1 for an H100. Each program sums the squares of a running sum, so none need store that whole.
func TestRunningSumsOnAGPU(t *testing.T) {
	const (
		window = `s = f32[4096,4096] reduce-window(x, zero), window={size=%s}, to_apply=add`
		scan   = `zeros = f32[4096] broadcast(zero), dimensions={}
			both = (f32[4096,4096], f32[4096]) scan(x, zeros), dimensions={%d}, num_carries=1, is_associative=true, to_apply=step
			s = f32[4096,4096] get-tuple-element(both), index=0`
	)
	for name, c := range map[string]struct {
		sum string
		mib int64
	}{
		"a window along the rows":    {fmt.Sprintf(window, "1x4096 pad=0_0x4095_0"), 72},
		"a window along the columns": {fmt.Sprintf(window, "4096x1 pad=4095_0x0_0"), 72},
		"a scan along the rows":      {fmt.Sprintf(scan, 1), 128},
		"a scan along the columns":   {fmt.Sprintf(scan, 0), 72},
	} {
		text := `HloModule m
			add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
			step { a = f32[4096] parameter(0)  b = f32[4096] parameter(1)  c = f32[4096] add(a, b)
				ROOT t = (f32[4096], f32[4096]) tuple(c, c) }
			ENTRY e {
				x = f32[4096,4096] parameter(0)  zero = f32[] constant(0)
				` + c.sum + `
				squares = f32[4096,4096] multiply(s, s)
				ROOT r = f32[] reduce(squares, zero), dimensions={0,1}, to_apply=add
			}`
		if got := mustEstimate(t, text, mustFind(t, "h100")).Peak >> 20; got != c.mib {
			t.Errorf("%s: the peak is %d MiB, want %d", name, got, c.mib)
		}
	}
}

// JAX 0.10.2 pads both operands to split this product in 16, and 0.12.1 splits it in 8, which divides it.
func TestTheRangeHoldsAProductPaddedOrNot(t *testing.T) {
	const operandBytes = 4 * 500_000 * (1024 + 200)
	r := mustEstimate(t, `HloModule m ENTRY e { x = f32[1024,500000] parameter(0)  y = f32[500000,200] parameter(1)
		ROOT d = f32[1024,200] dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={0} }`, mustFind(t, "h100"))
	if r.Peak < 2*operandBytes || r.Low > operandBytes*1.01 {
		t.Errorf("got %d, and at least %d, for operands of %d", r.Peak, r.Low, operandBytes)
	}
}

// WhileLoopSimplifier keeps one of the stacks that start alike and are written the same rows.
func TestTwinStacksAreStoredOnce(t *testing.T) {
	const stackBytes, state = 64 << 20, "(s32[], f32[1,1024], f32[16384,1024], f32[16384,1024])"
	for second, want := range map[string]int64{"next": 1, "row": 2} {
		text := fmt.Sprintf(`HloModule m
			add { a = f32[] parameter(0)  b = f32[] parameter(1)  ROOT c = f32[] add(a, b) }
			more { s = %[1]s parameter(0)  i = s32[] get-tuple-element(s), index=0  n = s32[] constant(16384)
				ROOT m = pred[] compare(i, n), direction=LT }
			body {
				s = %[1]s parameter(0)  zero = s32[] constant(0)  one = s32[] constant(1)
				i = s32[] get-tuple-element(s), index=0  row = f32[1,1024] get-tuple-element(s), index=1
				a = f32[16384,1024] get-tuple-element(s), index=2  b = f32[16384,1024] get-tuple-element(s), index=3
				next = f32[1,1024] sine(row)  j = s32[] add(i, one)
				a2 = f32[16384,1024] dynamic-update-slice(a, next, i, zero)  b2 = f32[16384,1024] dynamic-update-slice(b, %[2]s, i, zero)
				ROOT t = %[1]s tuple(j, next, a2, b2)
			}
			ENTRY e {
				x = f32[1,1024] parameter(0)  i = s32[] constant(0)  zero = f32[] constant(0)
				empty = f32[16384,1024] broadcast(zero), dimensions={}  first = %[1]s tuple(i, x, empty, empty)
				last = %[1]s while(first), condition=more, body=body
				a = f32[16384,1024] get-tuple-element(last), index=2  b = f32[16384,1024] get-tuple-element(last), index=3
				both = f32[16384,1024] multiply(a, b)  ROOT r = f32[] reduce(both, zero), dimensions={0,1}, to_apply=add
			}`, state, second)
		if got := mustEstimate(t, text, mustFind(t, "h100")).Peak / stackBytes; got != want {
			t.Errorf("with %s in the second, the peak holds %d stacks, want %d", second, got, want)
		}
	}
}
