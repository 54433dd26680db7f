package layout_test

import (
	"slices"
	"testing"

	"github.com/memplan/memplan/graph"
)

func TestOrdersThatATPUNeeds(t *testing.T) {
	const convolved = `x = f32[16,16000,128] parameter(0)  k = f32[2,128,128] parameter(1)
		a = f32[16,16000,128] convolution(x, k), window={size=2 pad=1_0}, dim_labels=b0f_0io->b0f
		`
	for _, c := range []struct {
		name, body string
		op         graph.Op
		want       []int
	}{
		{"a scatter writes whole rows", `x = f32[4096,64] parameter(0)  i = s32[256,1] parameter(1)  u = f32[256,64] parameter(2)
			ROOT r = f32[4096,64] scatter(x, i, u), update_window_dims={1}, inserted_window_dims={0}, scatter_dims_to_operand_dims={0},
			index_vector_dim=1, to_apply=sum`, graph.OpScatter, []int{1, 0}},
		{"a cache's positions are major", `x = f32[16,1024,12,64] parameter(0)  u = f32[16,1,12,64] parameter(1)  i = s32[] parameter(2)
			z = s32[] constant(0)  ROOT r = f32[16,1024,12,64] dynamic-update-slice(x, u, z, i, z, z)`, graph.OpDynamicUpdateSlice,
			[]int{3, 2, 0, 1}},
		{"a dot's batch is major", `x = f32[1024,12,64] parameter(0)  y = f32[1024,64,64] parameter(1)
			ROOT r = f32[1024,12,64] dot(x, y), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1}`,
			graph.OpDot, []int{2, 1, 0}},
		{"what lies between convolutions keeps their padding", `x = f32[32,128,128,16] parameter(0)  k = f32[1,1,16,16] parameter(1)
			a = f32[32,128,128,16] convolution(x, k), window={size=1x1}, dim_labels=b01f_01io->b01f
			b = f32[32,128,128,16] tanh(a)
			ROOT c = f32[32,128,128,16] convolution(b, k), window={size=1x1}, dim_labels=b01f_01io->b01f`, graph.OpTanh, []int{0, 3, 2, 1}},
		{"a dot does not take on a convolution's padding", convolved + `w = f32[128,64] parameter(2)
			ROOT d = f32[16,16000,64] dot(a, w), lhs_contracting_dims={2}, rhs_contracting_dims={0}`, graph.OpDot, []int{1, 2, 0}},
		{"nor does a slice that would halve its tiles", convolved + `s = f32[16,16000,64] slice(a), slice={[0:16], [0:16000], [0:64]}
			ROOT r = f32[16,16000,64] tanh(s)`, graph.OpTanh, []int{1, 2, 0}},
	} {
		p := parse(t, "ENTRY main {\n"+c.body+"\n}")
		run(t, p, "v5e")
		in := p.Entry.Instrs[slices.IndexFunc(p.Entry.Instrs, func(in *graph.Instr) bool { return in.Op == c.op })]
		if !slices.Equal(in.Shape.Order(), c.want) {
			t.Errorf("%s: got %s, want the order %v", c.name, in.Shape, c.want)
		}
	}
}

func TestAConvolutionTakesItsTilesEitherWayRound(t *testing.T) {
	for order, copied := range map[string]bool{"3,0,2,1": false, "0,3,2,1": false, "3,2,1,0": true} {
		x := "f32[128,32,32,128]{" + order + ":T(8,128)}"
		p := parse(t, `HloModule m, entry_computation_layout={(`+x+`, f32[3,3,128,128])->f32[128,32,32,128]}
			ENTRY main { x = f32[128,32,32,128] parameter(0)  k = f32[3,3,128,128] parameter(1)
			ROOT y = f32[128,32,32,128] convolution(x, k), window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f }`)
		run(t, p, "v5e")
		in := p.Entry.Instrs[slices.IndexFunc(p.Entry.Instrs, func(in *graph.Instr) bool { return in.Op == graph.OpConvolution })]
		if got := in.Operands[0].Op != graph.OpParameter; got != copied {
			t.Errorf("from the order %s, copied is %t", order, got)
		}
	}
}
