package planner_test

import (
	"math"
	"testing"

	"github.com/memplan/memplan/planner"
)

func TestRangeComesFromTheProgram(t *testing.T) {
	const mib = 1 << 20
	for name, c := range map[string]struct {
		body         string
		below, above int64
	}{
		"nothing in doubt": {`x = f32[1024,1024] parameter(0)
			ROOT y = f32[1024,1024] negate(x)`, 0, 0},
		"an opaque call may copy its operand": {`x = f32[1024,1024] parameter(0)
			ROOT y = f32[] custom-call(x), custom_call_target="mystery"`, 0, 4 * mib},
		"a convolution may copy its arrays": {`x = f32[16,32,32,64] parameter(0)
			w = f32[2,2,64,64] parameter(1)
			ROOT y = f32[16,16,16,64] convolution(x, w), window={size=2x2 stride=2x2}, dim_labels=b01f_01io->b01f`, 0, 5 * mib},
		"an FFT's work area comes on top, though its step is not the peak": {`x = c64[1024,1024] parameter(0)
			y = c64[1024,1024] fft(x), fft_type=FFT, fft_length={1024}
			ROOT z = c64[4,1024,1024] broadcast(y), dimensions={1,2}`, 0, 8 * mib},
		"a product may go to the library, with its tuned workspace": {`x = f32[2048,2048] parameter(0)
			ROOT y = f32[2048,2048] dot(x, x), lhs_contracting_dims={1}, rhs_contracting_dims={0}`, 0, 32 * mib},
	} {
		r := mustEstimate(t, "HloModule m\nENTRY e {\n"+c.body+"\n}", mustFind(t, "h100"))
		if below, above := r.Peak-r.Low, r.High-r.Peak; below/mib != c.below/mib || above/mib != c.above/mib {
			t.Errorf("%s: the range is -%d to +%d, want about -%d to +%d", name, below, above, c.below, c.above)
		}
	}
}

func TestRangeHoldsTheCorpus(t *testing.T) {
	const leastHeld, widest = 0.9, 0.15
	var all, held, narrow float64
	for _, c := range corpusCases(t, false) {
		r := c.quickEstimate(t, mustFind(t, "h100"))
		all++
		if truth := c.Total + r.Constants; r.Low <= truth && truth <= r.High {
			held++
		} else if c.name == "vit-b128" {
			t.Errorf("%s was compiled with library products, and %d is not from %d to %d", c.name, truth, r.Low, r.High)
		}
		if float64(r.High-r.Low) <= widest*float64(c.Total) {
			narrow++
		}
	}
	if held < leastHeld*all || narrow <= all/2 {
		t.Errorf("of %g ranges, %g hold the truth and %g are narrow", all, held, narrow)
	}
}

// The shares are those of its peak to which XLA brought each program on this device: oracle.py --memory 2097152.
// The last two are the least that it reached under any limit, with JAX 0.10.2.
func TestRematerializedIsWhatXLAReaches(t *testing.T) {
	shares := map[string]float64{
		"unet-b256": 0.94, "resnet50-b64": 0.98, "decoder-unrolled-b8": 0.68, "lstm-b128": 1.00,
		"gpt2-b4": 0.74, "mlp-b32768": 0.64, "gnn": 0.94, "decoder-scan-b8": 1,
	}
	for _, c := range corpusCases(t, false) {
		want, known := shares[c.name]
		if !known {
			continue
		}
		delete(shares, c.name)
		r, got := c.quickEstimate(t, must(planner.ParseDevice([]byte(`{"schema": 1, "like": "h100", "memory": "2MiB", "usable": 1}`)))), 1.0
		if r.Rematerialized > 0 {
			got = float64(r.Rematerialized) / float64(r.Peak)
		}
		if math.Abs(got-want) > 0.08 {
			t.Errorf("%s comes down to %.2f of its peak, want %.2f", c.name, got, want)
		}
	}
	if len(shares) > 0 {
		t.Errorf("not in the corpus: %v", shares)
	}
}

func (c corpusCase) quickEstimate(t *testing.T, d planner.Device) *planner.Result {
	t.Helper()
	r, err := planner.Estimate(c.load(t), d, planner.Options{Partitions: c.Devices})
	if err != nil {
		t.Fatal(err)
	}
	return r
}
