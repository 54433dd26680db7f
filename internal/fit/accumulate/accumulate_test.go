package accumulate

import (
	"errors"
	"strings"
	"testing"

	"github.com/memplan/memplan/graph"
	"github.com/memplan/memplan/internal/fit"
	"github.com/memplan/memplan/internal/ir/inline"
	"github.com/memplan/memplan/internal/testutil/testprog"
	"github.com/memplan/memplan/internal/whatif"
)

// step has a batch of 96 rows of 10 numbers, a weight of 100, and a momentum of 100 that no example reads.
func step(t *testing.T, trains bool) *graph.Program {
	t.Helper()
	text := `x = f32[96,10] parameter(0), metadata={op_name="x"}
		w = f32[10,10] parameter(1), metadata={op_name="w"}
		m = f32[10,10] parameter(2), metadata={op_name="m"}
		y = f32[96,10] dot(x, w), lhs_contracting_dims={1}, rhs_contracting_dims={0}
		g = f32[10,10] dot(x, y), lhs_contracting_dims={0}, rhs_contracting_dims={0}, metadata={op_name="transpose(jvp(f))/dot"}
		m2 = f32[10,10] add(m, g)
		w2 = f32[10,10] subtract(w, m2)
		ROOT r = (f32[10,10], f32[10,10]) tuple(w2, m2)`
	if !trains {
		text = strings.Replace(text, "transpose(jvp(f))", "f", 1)
	}
	p, err := inline.Run(testprog.Entry(t, text))
	if err != nil {
		t.Fatal(err)
	}
	return p
}

// estimator counts the elements of the arguments as the peak, and a second for each example.
type estimator struct {
	budget  int64
	isBatch bool
	unclear error
}

func (estimator) measure(p *graph.Program) (*fit.Measure, error) {
	m := &fit.Measure{Seconds: float64(p.Entry.Params[0].Shape.Dims[0])}
	for _, param := range p.Entry.Params {
		m.Peak += param.Shape.Elements()
	}
	return m, graph.Verify(p)
}

func (e estimator) Axis(p *graph.Program) (*whatif.Axis, bool, error) {
	return whatif.NewMap(p).Follow(whatif.Place{}), e.isBatch, e.unclear
}

func (e estimator) Longest(a *whatif.Axis) (length, step int64, err error) {
	for length = a.Size() - 1; length > 0; length-- {
		p, err := a.Resize(length)
		if err != nil {
			return 0, 0, err
		}
		if m, err := e.measure(p); err != nil || m.Peak <= e.budget {
			return length, 1, err
		}
	}
	return 0, 1, nil
}

func TestRewrite(t *testing.T) {
	for name, c := range map[string]struct {
		estimator
		trains bool
		peak   int64
		said   string
	}{
		"40 fit beside the sum, and 32 divides the batch": {
			estimator{budget: 700, isBatch: true}, true, 620,
			"Use a batch of 32, and add up the gradients of 3 steps (optax.MultiSteps) for an effective batch of 96. " +
				"That takes the rows of x to be separate examples.",
		},
		"the sum alone is too much": {
			estimator{budget: 290, isBatch: true}, true, 290,
			"Use a batch of 9 in place of 96, in x. There is no room to add up gradients, so the effective batch shrinks too.",
		},
		"inference":         {estimator{budget: 700, isBatch: true}, false, 700, "Use a batch of 50 in place of 96, in x."},
		"another axis":      {estimator{budget: 700}, true, 700, "Use a length of 50 in place of 96, in x."},
		"no batch fits":     {estimator{budget: 200, isBatch: true}, true, 0, ""},
		"no batch is found": {estimator{unclear: errors.New("which?")}, true, 0, "A smaller batch was not tried: which?"},
	} {
		t.Run(name, func(t *testing.T) {
			var said string
			var peak int64
			task := &fit.Task{Program: step(t, c.trains), Budget: c.budget, Estimate: c.measure, Resizer: c.estimator}
			task.Skip = func(sentence string) { said += sentence }
			Rewrite(t.Context(), task, func(change fit.Change) {
				said, peak = said+fit.Summary(fit.JAX, change.Edits), change.After.Peak
				if !change.Resized || change.After.Seconds != 96 {
					t.Errorf("resized is %v, and 96 examples take %v", change.Resized, change.After.Seconds)
				}
			})
			if said != c.said || peak != c.peak {
				t.Errorf("got %q at %d, want %q at %d", said, peak, c.said, c.peak)
			}
		})
	}
}

func TestOnlyWeightsGetASumAndItIsDonated(t *testing.T) {
	p := step(t, true)
	with := withGradients(p, whatif.NewMap(p).Follow(whatif.Place{}))
	if err := graph.Verify(with); err != nil {
		t.Fatal(err)
	}
	added := with.Entry.Params[len(p.Entry.Params):]
	if len(added) != 1 || added[0].Origin.Path() != "gradient of w" {
		t.Fatalf("added %d arguments", len(added))
	}
	if a := with.Aliases; len(a) != 1 || with.Entry.Root.Operands[a[0].Output[0]] != added[0] || a[0].Operand != added[0].Index {
		t.Errorf("the aliases are %+v", a)
	}
}

func TestAFrozenWeightGetsNoSum(t *testing.T) {
	p, err := inline.Run(testprog.Entry(t, `x = f32[96,10] parameter(0)  returned = f32[10,10] parameter(1)
		dropped = f32[10,7] parameter(2)  w = f32[10,10] parameter(3), metadata={op_name="w"}
		both = f32[10,10] add(returned, w)
		y = f32[96,10] dot(x, both), lhs_contracting_dims={1}, rhs_contracting_dims={0}
		z = f32[96,7] dot(y, dropped), lhs_contracting_dims={1}, rhs_contracting_dims={0}
		g = f32[10,10] dot(x, y), lhs_contracting_dims={0}, rhs_contracting_dims={0}, metadata={op_name="transpose(jvp(f))/dot"}
		ROOT r = (f32[10,10], f32[10,10], f32[96,7]) tuple(returned, g, z)`))
	if err != nil {
		t.Fatal(err)
	}
	sums := withGradients(p, whatif.NewMap(p).Follow(whatif.Place{})).Entry.Params[len(p.Entry.Params):]
	if len(sums) != 1 || sums[0].Origin.Name != "gradient of w" {
		t.Errorf("got %d sums, want one, for w", len(sums))
	}
}

func TestEvenPart(t *testing.T) {
	for _, c := range []struct{ batch, most, step, want int64 }{
		{96, 48, 1, 48},
		{96, 47, 1, 32},
		{96, 40, 16, 32},
		{96, 31, 16, 16},
		{97, 40, 1, 33}, // a prime: three steps are the fewest, and 33 is enough for them
	} {
		if got := evenPart(c.batch, c.most, c.step); got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
