package tpu_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/ir/usage"
	"github.com/memplan/memplan/internal/testutil/testprog"
	"github.com/memplan/memplan/internal/testutil/teststage"
)

const mib = 1 << 20

func measure(t *testing.T, p *graph.Program, device string) *usage.Usage {
	t.Helper()
	u, err := teststage.Backend(t, device).Measure(p, usage.Query{})
	if err != nil {
		t.Fatal(err)
	}
	return u
}

// runs reports whether some step of a measured program is the given op.
func runs(u *usage.Usage, op graph.Op) bool {
	return slices.ContainsFunc(u.Steps, func(s usage.Step) bool { return s.Instr.Op == op })
}

// split is the sharding of a matrix by rows.
func split(devices int) string {
	return fmt.Sprintf(", sharding={devices=[%d,1]<=[%[1]d]}\n", devices)
}

// The rows at which the loops begin are those of a sweep on the compiler.
func TestAProductIsWindowedIfItsWorkHidesTheTransfers(t *testing.T) {
	for _, c := range []struct {
		device        string
		devices, rows int
		windowed      bool
	}{
		{"v6e", 8, 1024, false}, {"v6e", 8, 1536, true}, {"v6e", 32, 256, false}, {"v6e", 32, 384, true},
		{"v5e", 8, 512, false}, {"v5e", 8, 768, true}, {"v5p", 32, 128, false}, {"v5p", 32, 192, true},
		{"v4", 16, 256, false}, {"v4", 16, 384, true}, {"v7x", 16, 512, false}, {"v7x", 16, 768, true}, {"v6e", 64, 8192, false},
	} {
		x, by := fmt.Sprintf("bf16[%d,4096]", c.rows*c.devices), split(c.devices)
		for name, body := range map[string]string{
			"gathered": "w = bf16[4096,4096] parameter(1)" + by + "ROOT y = " + x + " dot(x, w), lhs_contracting_dims={1}",
			"summed":   "w = " + x + " parameter(1)" + by + "ROOT y = bf16[4096,4096] dot(x, w), lhs_contracting_dims={0}",
		} {
			p := testprog.Entry(t, "x = "+x+" parameter(0)"+by+body+", rhs_contracting_dims={0}"+by)
			p.Partitions = c.devices
			if got := runs(measure(t, p, c.device), graph.OpWhile); got != c.windowed {
				t.Errorf("%+v, %s: windowed is %t", c, name, got)
			}
		}
	}
}

func TestALargeSliceSumsGradientsWhole(t *testing.T) {
	for devices, want := range map[int]graph.Op{32: graph.OpReduceScatter, 64: graph.OpAllReduce} {
		by := split(devices)
		p := testprog.Entry(t, "x = bf16[512,4096] parameter(0)"+by+"y = bf16[512,4096] parameter(1)"+by+
			"ROOT g = bf16[4096,4096] dot(x, y), lhs_contracting_dims={0}, rhs_contracting_dims={0}"+by)
		if p.Partitions = devices; !runs(measure(t, p, "v6e"), want) {
			t.Errorf("on %d devices there is no %s", devices, want)
		}
	}
}

func TestASplitTableStaysSplitWhenItIsScatteredInto(t *testing.T) {
	by := split(8)
	p := testprog.Entry(t, "at = s32[1024,1] parameter(0)"+by+"rows = f32[1024,128] parameter(1)"+by+`zero = f32[] constant(0)
		table = f32[8388608,128] broadcast(zero), dimensions={}
		ROOT sums = f32[8388608,128] scatter(table, at, rows), update_window_dims={1}, inserted_window_dims={0},
			scatter_dims_to_operand_dims={0}, index_vector_dim=1, to_apply=sum`+by)
	p.Partitions = 8
	if u := measure(t, p, "v5e"); u.Temporaries > mib {
		t.Errorf("%d bytes of temporaries beside a share of %d", u.Temporaries, u.Outputs)
	}
}

func TestAGroupNormReshapesItsSumsAndNotItsInput(t *testing.T) {
	p := testprog.Entry(t, `x = f32[8,256,256,128] parameter(0)  zero = f32[] constant(0)
		groups = f32[8,256,256,32,4] reshape(x)  squares = f32[8,256,256,32,4] multiply(groups, groups)
		mean = f32[8,32] reduce(groups, zero), dimensions={1,2,4}, to_apply=sum
		power = f32[8,32] reduce(squares, zero), dimensions={1,2,4}, to_apply=sum
		ROOT both = f32[8,32] add(mean, power)`)
	if u := measure(t, p, "v5e"); u.Temporaries > mib {
		t.Errorf("it takes %d bytes of temporaries", u.Temporaries)
	}
}

func TestASoftmaxOfShortRowsStoresItsExponentials(t *testing.T) {
	for row, stored := range map[int64]int64{8192: 2, 16384: 1} {
		fill := strings.NewReplacer("ROW", fmt.Sprint(row)).Replace
		p := testprog.Entry(t, fill(`q = f32[16384,128] parameter(0)  k = f32[ROW,128] parameter(1)
			zero = f32[] constant(0)  least = f32[] constant(-inf)
			s = f32[16384,ROW] dot(q, k), lhs_contracting_dims={1}, rhs_contracting_dims={1}
			m = f32[16384] reduce(s, least), dimensions={1}, to_apply=most  ms = f32[16384,ROW] broadcast(m), dimensions={0}
			d = f32[16384,ROW] subtract(s, ms)  e = f32[16384,ROW] exponential(d)
			z = f32[16384] reduce(e, zero), dimensions={1}, to_apply=sum  zs = f32[16384,ROW] broadcast(z), dimensions={0}
			p = f32[16384,ROW] divide(e, zs)
			ROOT y = f32[16384,128] dot(p, k), lhs_contracting_dims={1}, rhs_contracting_dims={0}`))
		if got := measure(t, p, "v6e").Temporaries / (4 * 16384 * row); got != stored {
			t.Errorf("with rows of %d, it stores %d arrays of scores", row, got)
		}
	}
}

// The lengths are those of a sweep on the compiler. The product, the scale, the fill and the exponentials make four arrays.
func TestLongMaskedAttentionStoresItsBroadcasts(t *testing.T) {
	for _, c := range []struct {
		device         string
		length, stored int64
	}{{"v6e", 2816, 2}, {"v6e", 3072, 4}, {"v7x", 4096, 4}, {"v5p", 4096, 2}} {
		fill := strings.NewReplacer("ALL", fmt.Sprintf("[16,%d,%[1]d]", c.length), "T", fmt.Sprint(c.length)).Replace
		p := testprog.Entry(t, fill(`q = f32[16,T,128] parameter(0)  k = f32[16,T,128] parameter(1)  mask = pred[T,T] parameter(2)
			zero = f32[] constant(0)  least = f32[] constant(-inf)  tenth = f32[] constant(0.1)
			raw = f32ALL dot(q, k), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={2}
			scale = f32ALL broadcast(tenth), dimensions={}  scaled = f32ALL multiply(raw, scale)
			masks = predALL broadcast(mask), dimensions={1,2}  fill = f32ALL broadcast(least), dimensions={}
			s = f32ALL select(masks, scaled, fill)
			m = f32[16,T] reduce(s, least), dimensions={2}, to_apply=most  ms = f32ALL broadcast(m), dimensions={0,1}
			d = f32ALL subtract(s, ms)  e = f32ALL exponential(d)
			z = f32[16,T] reduce(e, zero), dimensions={2}, to_apply=sum  zs = f32ALL broadcast(z), dimensions={0,1}
			p = f32ALL divide(e, zs)
			y = f32[16,T,128] dot(p, k), lhs_batch_dims={0}, rhs_batch_dims={0}, lhs_contracting_dims={2}, rhs_contracting_dims={1}`))
		if got := measure(t, p, c.device).Temporaries / (4 * 16 * c.length * c.length); got != c.stored {
			t.Errorf("%+v: it stores %d arrays of scores", c, got)
		}
	}
}

// A DenseNet joins each layer's result to the last concatenate. The compiler joins all the parts afresh.
func TestAConcatenateOfFivePartsIsStored(t *testing.T) {
	for parts, stored := range map[int]bool{4: false, 5: true} {
		body := "j1 = f32[65536,128] parameter(0)\n"
		for n := 2; n <= parts; n++ {
			body += fmt.Sprintf("x%d = f32[65536,128] parameter(%d)\n"+
				"j%[1]d = f32[65536,%[3]d] concatenate(j%[2]d, x%[1]d), dimensions={1}\n", n, n-1, 128*n)
		}
		p := testprog.Entry(t, body+fmt.Sprintf("w = f32[%d,128] parameter(%d)\n"+
			"ROOT y = f32[65536,128] dot(j%[2]d, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}", 128*parts, parts))
		if u := measure(t, p, "v5e"); u.Temporaries > mib != stored {
			t.Errorf("with %d parts, it takes %d bytes of temporaries", parts, u.Temporaries)
		}
	}
}

// scan is a loop that reads the slices of one stack of 256 MiB, and writes NEW into another. It leaves the result in "filled".
const scan = `zero = bf16[] constant(0)  empty = STACK broadcast(zero), dimensions={}  first = s32[] constant(0)
	s = STATE tuple(first, stack, empty)  scan = STATE while(s), condition=more, body=layer
	filled = STACK get-tuple-element(scan), index=2
`

func withScan(t *testing.T, slice, body string, others ...string) *graph.Program {
	t.Helper()
	const stack = "bf16[8,4096,4096]"
	fill := strings.NewReplacer("STATE", "(s32[], "+stack+", "+stack+")", "STACK", stack, "NEW", slice).Replace
	others = append([]string{
		`more { s = STATE parameter(0)  i = s32[] get-tuple-element(s), index=0  n = s32[] constant(8)
		ROOT go = pred[] compare(i, n), direction=LT }`,
		`layer { s = STATE parameter(0)  i = s32[] get-tuple-element(s), index=0  one = s32[] constant(1)  o = s32[] constant(0)
		from = STACK get-tuple-element(s), index=1  to = STACK get-tuple-element(s), index=2
		old = bf16[1,4096,4096] dynamic-slice(from, i, o, o), dynamic_slice_sizes={1,4096,4096}  sine = bf16[1,4096,4096] sine(old)
		written = STACK dynamic-update-slice(to, NEW, i, o, o)  next = s32[] add(i, one)
		ROOT r = STATE tuple(next, from, written) }`,
	}, others...)
	for i := range others {
		others[i] = fill(others[i])
	}
	return testprog.Entry(t, fill(body), others...)
}

func TestAStackThatAScanOnlyCopiesIsReadFromItsSource(t *testing.T) {
	for slice, want := range map[string]graph.Op{"old": graph.OpParameter, "sine": graph.OpGetTupleElement} {
		p := withScan(t, slice, "stack = STACK parameter(0)\n"+scan+"ROOT y = STACK negate(filled)")
		teststage.Run(t, p, teststage.Backend(t, "v5e"), "stacks")
		if got := p.Entry.Root.Operands[0].Op; got != want {
			t.Errorf("after a scan that writes %s, the result is read from a %s", slice, got)
		}
	}
}

func TestAScanInALoopWritesOverTheStackThatItReplaces(t *testing.T) {
	p := withScan(t, "sine", `x = STACK parameter(0)  cache = STACK cosine(x)  s = (STACK) tuple(cache)
		loop = (STACK) while(s), condition=again, body=step
		ROOT y = STACK get-tuple-element(loop), index=0`,
		"again { s = (STACK) parameter(0)  ROOT go = pred[] constant(true) }",
		"step { outer = (STACK) parameter(0)  stack = STACK get-tuple-element(outer), index=0\n"+scan+"ROOT r = (STACK) tuple(filled) }")
	if u := measure(t, p, "v5e"); u.Temporaries >= 256*mib {
		t.Errorf("it takes %d bytes of temporaries, which is a second stack", u.Temporaries)
	}
}

func TestAV7xCopiesTheWeightsOfAScanAndSaysSo(t *testing.T) {
	for device, copies := range map[string]bool{"v6e": false, "v7x": true} {
		u := measure(t, withScan(t, "sine", "stack = STACK parameter(0)\n"+scan+"ROOT y = STACK negate(filled)"), device)
		isSaid := strings.Contains(fmt.Sprint(u.Warnings), "a copy of the argument stack")
		if u.Temporaries >= 2*256*mib != copies || isSaid != copies {
			t.Errorf("on a %s it takes %d bytes of temporaries, and warns %q", device, u.Temporaries, u.Warnings)
		}
	}
}

func TestAGathersSlicesLieInTheTilesThatPadLeast(t *testing.T) {
	p := testprog.Entry(t, `x = bf16[4096,15,15,4] parameter(0)  at = s32[4096] parameter(1)
		ROOT y = bf16[4096,15,15,4] gather(x, at), offset_dims={1,2,3}, collapsed_slice_dims={0}, start_index_map={0},
			index_vector_dim=1, slice_sizes={1,15,15,4}`)
	teststage.Run(t, p, teststage.Backend(t, "v4"), "layout")
	gather := p.Entry.Instrs[slices.IndexFunc(p.Entry.Instrs, func(in *graph.Instr) bool { return in.Op == graph.OpGather })]
	const rowMajor = 4096 * 15 * 16 * 128 * 2
	if bytes := testprog.Device(t, "v4").Bytes(gather.Shape); bytes > rowMajor/3 {
		t.Errorf("it lies as %s, in %d bytes", gather.Shape, bytes)
	}
}

func TestShortRowsOfABatchedTableAreNotPaddedToBeGathered(t *testing.T) {
	p := testprog.Entry(t, `tables = f32[16,4194304,4] parameter(0)  at = s32[16,1024,1] parameter(1)
		ROOT y = f32[16,1024,4] gather(tables, at), offset_dims={2}, collapsed_slice_dims={1}, start_index_map={1},
			operand_batching_dims={0}, start_indices_batching_dims={0}, index_vector_dim=2, slice_sizes={1,1,4}`)
	if u := measure(t, p, "v5e"); u.Temporaries > u.Arguments {
		t.Errorf("it takes %d bytes of temporaries for a table of %d", u.Temporaries, u.Arguments)
	}
}

func TestAPredictionAlwaysHasARange(t *testing.T) {
	for _, device := range []string{"v5e", "h100"} {
		if u := measure(t, testprog.Entry(t, "x = f32[8] parameter(0)  ROOT y = f32[8] sine(x)"), device); u.Low >= u.High {
			t.Errorf("on a %s it runs from %d to %d", device, u.Low, u.High)
		}
	}
}

func TestASparseCoreRunsCollectivesBesideOtherWork(t *testing.T) {
	for device, want := range map[string]graph.Op{"v6e": graph.OpAllGather, "v7x": graph.OpAllGatherStart} {
		by := split(8)
		p := testprog.Entry(t, "x = bf16[64,4096] parameter(0)"+by+"w = bf16[4096,4096] parameter(1)"+by+
			"ROOT y = bf16[64,4096] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}"+by)
		if p.Partitions = 8; !runs(measure(t, p, device), want) {
			t.Errorf("on a %s there is no %s", device, want)
		}
	}
}

func TestPatchesAreCutWithoutPaddingTheirSides(t *testing.T) {
	p := testprog.Entry(t, `x = bf16[8,720,1440,73] parameter(0)
		patches = bf16[8,240,3,480,3,73] reshape(x)
		w = bf16[3,3,73,96] parameter(1)
		ROOT y = bf16[8,240,480,96] dot(patches, w), lhs_contracting_dims={2,4,5}, rhs_contracting_dims={0,1,2}`)
	if u := measure(t, p, "v5p"); u.Temporaries > 4*u.Arguments {
		t.Errorf("the temporaries take %d MiB, and the arguments %d", u.Temporaries/mib, u.Arguments/mib)
	}
}

func TestOnlyAWindowedSumIsAllocatedAndNotFilled(t *testing.T) {
	for weights, want := range map[string]bool{split(8): true, ", sharding={devices=[1,8]<=[8]}\n": false} {
		p := testprog.Entry(t, "x = bf16[16384,4096] parameter(0)"+split(8)+"w = bf16[4096,4096] parameter(1)"+weights+
			"ROOT y = bf16[16384,4096] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}"+split(8))
		p.Partitions = 8
		u := measure(t, p, "v5e")
		if got := runs(u, graph.OpCustomCall); got != want || !runs(u, graph.OpWhile) {
			t.Errorf("with the weights%sthe result is allocated: %t", weights, got)
		}
	}
}

func TestStateThatOnlyNestedLoopsPassOnIsDropped(t *testing.T) {
	const state = "(f32[], f32[67108864])"
	const reads = " { s = " + state + " parameter(0)  n = f32[] get-tuple-element(s), index=0 " +
		" big = f32[67108864] get-tuple-element(s), index=1 "
	const test = reads + " twice = f32[] multiply(n, n)  ROOT go = pred[] compare(n, twice), direction=LT }\n"
	p := testprog.Entry(t, "n = f32[] parameter(0)  big = f32[67108864] broadcast(n), dimensions={}  s = "+state+" tuple(n, big) "+
		" w = "+state+" while(s), condition=outerTest, body=outer  ROOT r = f32[] get-tuple-element(w), index=0",
		"innerTest"+test, "outerTest"+test,
		"inner"+reads+" m = f32[] sine(n)  next = f32[67108864] sine(big)  ROOT r = "+state+" tuple(m, next) }",
		"outer"+reads+" given = "+state+" tuple(n, big)  w = "+state+" while(given), condition=innerTest, body=inner "+
			" m = f32[] get-tuple-element(w), index=0  next = f32[67108864] get-tuple-element(w), index=1 "+
			" ROOT r = "+state+" tuple(m, next) }")
	if peak := measure(t, p, "v5e").Peak; peak > mib {
		t.Errorf("needs %d MiB", peak/mib)
	}
}

func TestAnUpsampledArrayIsStored(t *testing.T) {
	u := measure(t, testprog.Entry(t, `x = bf16[16,64,64,256] parameter(0)
		twice = bf16[16,64,64,2,256] broadcast(x), dimensions={0,1,2,4}
		wide = bf16[16,64,128,256] reshape(twice)
		w = bf16[3,3,256,256] parameter(1)
		ROOT y = bf16[16,64,128,256] convolution(wide, w), window={size=3x3 pad=1_1x1_1}, dim_labels=b01f_01io->b01f`), "v6e")
	if !slices.ContainsFunc(u.Steps, func(s usage.Step) bool { return s.Instr.Shape.Rank() == 5 }) {
		t.Error("the broadcast is inside the convolution's kernel")
	}
}
