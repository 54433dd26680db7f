package matmul_test

import (
	"testing"

	"github.com/memplan/memplan/internal/testutil/testprog"
	"github.com/memplan/memplan/internal/testutil/teststage"
)

func TestProducts(t *testing.T) {
	const plain = "lhs_contracting_dims={1}, rhs_contracting_dims={0}\n"
	const layer = `x = f32[4096,512]{1,0} parameter(0)  w = f32[512,4096]{1,0} parameter(1)  bias = f32[4096]{0} parameter(2)
		t = f32[4096,512]{1,0} tanh(x)  d = f32[4096,4096]{1,0} dot(t, w), ` + plain + `
		b = f32[4096,4096]{1,0} broadcast(bias), dimensions={1}  a = f32[4096,4096]{1,0} add(d, b)`
	for _, c := range []struct{ name, device, body, want string }{
		{"a kernel takes in both sides", "h100", layer + " ROOT r = f32[4096,4096]{1,0} sine(a)", "[tanh dot broadcast add sine]"},
		{"but not past a second reader", "h100", layer + " s = f32[4096,4096]{1,0} sine(a)  ROOT r = f32[4096,4096]{1,0} add(a, s)",
			"[tanh dot broadcast add] sine add"},
		{"the library takes only the bias", "t4", layer + " ROOT r = f32[4096,4096]{1,0} sine(a)", "tanh custom-call sine"},
		{"a long narrow product is split", "h100", "x = f32[128,65536]{1,0} parameter(0)  y = f32[65536,128]{1,0} parameter(1) " +
			" ROOT d = f32[128,128]{1,0} dot(x, y), " + plain, "[dot] reduce"},
		{"a transpose inside a dimension is stored", "h100", `x = f32[4096,16,32]{2,1,0} parameter(0)  w = f32[512,4096]{1,0} parameter(1)
			c = f32[4096,16,32]{1,2,0} copy(x)  v = f32[4096,512]{1,0} bitcast(c)  ROOT d = f32[4096,4096]{1,0} dot(v, w), ` + plain,
			"copy [dot]"},
		{"so is one that parts the batch from the heads", "h100",
			`x = f32[8,512,4,64]{3,2,1,0} parameter(0)  q = f32[8,4,512,64]{3,2,1,0} transpose(x), dimensions={0,2,1,3}
			ROOT d = f32[8,4,512,512]{3,2,1,0} dot(q, q), lhs_batch_dims={0,1}, rhs_batch_dims={0,1}, lhs_contracting_dims={3}, ` +
				`rhs_contracting_dims={3}`, "transpose [dot]"},
		{"complex products go to the library", "h100", "x = c64[64,64]{1,0} parameter(0)  ROOT d = c64[64,64]{1,0} dot(x, x), " + plain,
			"custom-call"},
	} {
		p := testprog.Entry(t, c.body)
		teststage.Run(t, p, teststage.Backend(t, c.device), "matmul")
		if got := testprog.Ops(t, p, p.Entry); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}

func TestAKernelsBitcastsStandOutsideIt(t *testing.T) {
	p := testprog.Entry(t, `x = f32[8,512,512]{2,1,0} parameter(0)  w = f32[512,4096]{1,0} parameter(1)  v = f32[4096,512]{1,0} bitcast(x)
		d = f32[4096,4096]{1,0} dot(v, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
		y = f32[8,512,4096]{2,1,0} bitcast(d)  ROOT r = f32[8,512,4096]{2,1,0} sine(y)`)
	teststage.Run(t, p, teststage.Backend(t, "h100"), "matmul")
	kernel := p.Entry.Root.Operands[0]
	if got := []int{kernel.Operands[0].Shape.Rank(), kernel.Shape.Rank()}; got[0] != 2 || got[1] != 2 {
		t.Errorf("the kernel reads and writes arrays of the ranks %v", got)
	}
}
