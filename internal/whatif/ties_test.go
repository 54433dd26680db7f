package whatif_test

import (
	"fmt"
	"testing"

	"github.com/memplan/memplan/internal/testutil/testprog"
	"github.com/memplan/memplan/internal/whatif"
)

// resized gives the shapes of a program's arguments and result with the axis at 10.
func resized(t *testing.T, text, axis string) (string, error) {
	t.Helper()
	m := whatif.NewMap(inlined(t, testprog.Entry(t, text)))
	a, err := m.Batch()
	if axis != "" {
		var places []whatif.Place
		if places, err = m.Parse(axis); err == nil {
			a = m.Follow(places...)
		}
	}
	if err != nil {
		return "", err
	}
	a.CheckLooseLengths()
	p, err := a.Resize(10)
	if err != nil {
		return "", err
	}
	var shapes []string
	for _, param := range p.Entry.Params {
		shapes = append(shapes, param.Shape.String())
	}
	return fmt.Sprint(shapes, " ", p.Entry.Root.Shape), nil
}

func TestThroughKernels(t *testing.T) {
	const pallas = `, custom_call_target="tpu_custom_call"`
	const xy = "x = f32[8] parameter(0)\ny = f32[8] parameter(1)\n"
	const q = "q = f32[8,8,512,64] parameter(0)\n"
	for name, c := range map[string]struct{ text, axis, want string }{
		"as many heads as examples": {
			q + "ROOT r = (f32[8,8,512,64], f32[8,8,512]) custom-call(q)" + pallas,
			"0:0", "(f32[10,8,512,64], f32[10,8,512])",
		},
		"an empty array": {
			"x = f32[8,3,0] parameter(0)\nROOT r = f32[8,0] reshape(x)", "0:0", "[f32[10,3,0]] f32[10,0]",
		},
		"a transposed result": {
			"q = f32[6,512,16,64] parameter(0)\nROOT r = f32[6,16,512,1] custom-call(q)" + pallas,
			"0:1", "f32[6,16,10,1]",
		},
		"a grouped product": {
			"x = f32[32,16] parameter(0)\nw = f32[4,16,32] parameter(1)\nROOT r = f32[32,32] custom-call(x, w)" + pallas,
			"0:0", "f32[4,16,32]] f32[10,32]",
		},
		"a table of pages": {
			"q = f32[8,4,64] parameter(0)\npages = s32[8,3] parameter(1)\npool = f32[99,64] parameter(2)\n" +
				"ROOT r = f32[8,4,64] custom-call(q, pages, pool)" + pallas, "0:0", "[f32[10,4,64] s32[10,3] f32[99,64]]",
		},
		"a workspace": {
			q + `ROOT r = (f32[8,8,512,64], u8[800]) custom-call(q), custom_call_target="te_fused_attn_backward_ffi"`,
			"0:0", "u8[1000])",
		},
		"a part for each block": {q + "ROOT r = f32[8,4,8,512,64] custom-call(q)" + pallas, "0:2", "multiple of 128"},
		"an alias": {
			xy + "ROOT r = f32[8] custom-call(x, y), output_to_operand_aliasing={{}: (1, {})}" + pallas,
			"0:0", "[f32[10] f32[8]] f32[8]",
		},
		"two ways to read it": {xy + "ROOT r = f32[8] custom-call(x, y)" + pallas, "0:0", "not known which"},
		"a stated rule": {
			`x = f32[8,8] parameter(0)
			ROOT r = f32[8,8] custom-call(x), custom_call_target="mine",
				frontend_attributes={xla.sdy.sharding_rule="#sdy.op_sharding_rule<([i, j])->([j, i]) {i=8, j=8}>"}`,
			"0:0", "f32[8,10]",
		},
		"a factorization": {
			`a = f32[8,4,4] parameter(0)
			ROOT r = (f32[8,4,4], s32[8,4], s32[8]) custom-call(a), custom_call_target="cusolver_getrf_ffi"`,
			"0:0", "(f32[10,4,4], s32[10,4], s32[10])",
		},
	} {
		got, err := resized(t, c.text, c.axis)
		checkOutcome(t, name, got, err, c.want)
	}
}

func TestIndicesThatMayGrowAreNamed(t *testing.T) {
	for neighbours, want := range map[int]int{50_000: 1, 50_001: 0} {
		text := fmt.Sprintf(`x = f32[1000,3] parameter(0)  pairs = s32[2,%[1]d] parameter(1)
			ROOT r = (f32[1000,3], s32[2,%[1]d]) tuple(x, pairs)`, neighbours)
		a := whatif.NewMap(inlined(t, testprog.Entry(t, text))).Follow(whatif.Place{})
		if a.CheckLooseLengths(); len(a.Guesses) != want {
			t.Errorf("with %d neighbours, got %q", neighbours, a.Guesses)
		}
	}
}

func TestNoInputIsLeftBehind(t *testing.T) {
	const towers = `x = f32[24,64] parameter(0), metadata={op_name="images"}
		y = f32[24,64] parameter(1), metadata={op_name="texts"}
		logits = f32[24,24] dot(x, y), lhs_contracting_dims={1}, rhs_contracting_dims={1}
		`
	const caches = `a = f32[24,7] parameter(0), metadata={op_name="cache[0]"}
		b = f32[24,7] parameter(1), metadata={op_name="cache[1]"}
		w = f32[24,7] parameter(2), metadata={op_name="weights"}
		n = s32[] parameter(3), metadata={op_name="cache[2]"}
		ROOT r = (f32[24,7], f32[24,7], f32[24,7]) tuple(a, b, w)`
	const both, allCaches = "[f32[10,64] f32[10,64]]", "[f32[10,7] f32[10,7] f32[24,7] s32[]]"
	for name, c := range map[string]struct{ text, axis, want string }{
		"an identity mask": {towers + `i = s32[24,24] iota(), iota_dimension=0
			j = s32[24,24] iota(), iota_dimension=1
			same = pred[24,24] compare(i, j), direction=EQ
			ROOT r = f32[24,24] select(same, logits, logits)`, "images:0", both},
		"labels that count": {towers + `i = s32[24,1] iota(), iota_dimension=0
			ROOT r = f32[24] gather(logits, i), offset_dims={}, collapsed_slice_dims={1}, start_index_map={1}, operand_batching_dims={0},
				start_indices_batching_dims={0}, index_vector_dim=1, slice_sizes={1,1}`, "images:0", both},
		"nothing but their length": {towers + "ROOT r = f32[24,24] negate(logits)", "", both},
		"all that match":           {caches, "cache:0", allCaches},
		"one of many":              {caches, "1:0", allCaches},
		"a capacity that Python worked out": {`x = f32[24,64] parameter(0)
			slots = f32[24,48] iota(), iota_dimension=1
			taken = f32[48,64] dot(slots, x), lhs_contracting_dims={0}, rhs_contracting_dims={0}
			ROOT r = f32[48,64] tanh(taken)`, "0:0", "a length of 48 that no argument gives"},
	} {
		got, err := resized(t, c.text, c.axis)
		checkOutcome(t, name, got, err, c.want)
	}
}
