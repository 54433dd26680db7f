package accumulate

import (
	"fmt"
	"strconv"

	"github.com/memplan/memplan/internal/base/units"
	"github.com/memplan/memplan/internal/fit"
)

// shortening gives the batch, or the axis that the user named, a smaller length.
type shortening struct {
	fit.Site
	from, to int64
	isBatch  bool
	// trains says that the program takes a gradient over this batch, so that the effective batch shrinks too.
	trains bool
}

func (e shortening) Parameters() map[string]any {
	return map[string]any{"action": "shorten", "from": e.from, "to": e.to}
}

func (e shortening) Sentence(*fit.Framework) string {
	noun := "length"
	if e.isBatch {
		noun = "batch"
	}
	text := fmt.Sprintf("Use a %s of %s in place of %s, in %s.", noun, units.Count(e.to), units.Count(e.from), e.Named())
	if e.trains {
		text += " There is no room to add up gradients, so the effective batch shrinks too."
	}
	return text
}

func (e shortening) Code(f *fit.Framework) string {
	if f.Library == fit.MaxText && e.trains {
		return perDevice(f, e.to)
	}
	return ""
}

// accumulation gives the batch a smaller length, and adds up the gradients of so many steps.
type accumulation struct {
	fit.Site
	from, to, steps int64
}

func (e accumulation) Parameters() map[string]any {
	return map[string]any{"action": "accumulate", "from": e.from, "to": e.to, "steps": e.steps}
}

func (e accumulation) Sentence(f *fit.Framework) string {
	return fmt.Sprintf("Use a batch of %s, and add up the gradients of %s steps (%s) for an effective batch of %s. "+
		"That takes the rows of %s to be separate examples.",
		units.Count(e.to), units.Count(e.steps), f.Accumulator, units.Count(e.steps*e.to), e.Named())
}

func (e accumulation) Code(f *fit.Framework) string {
	if f.Library == fit.MaxText {
		return fmt.Sprintf("%s gradient_accumulation_steps=%d", perDevice(f, e.to), e.steps)
	}
	optimizer := "optimizer = optax.MultiSteps(optimizer, every_k_schedule=%d)"
	switch {
	case !f.IsJAX():
		return ""
	case f.Library == fit.Keras:
		optimizer = `optimizer = optimizer.from_config(optimizer.get_config() | {"gradient_accumulation_steps": %d})`
	case f.Library == fit.NNX:
		optimizer = "optimizer = nnx.Optimizer(model, optax.MultiSteps(optimizer.tx, every_k_schedule=%d), wrt=optimizer.wrt)"
	}
	return fmt.Sprintf(optimizer, e.steps)
}

// perDevice spells a batch as MaxText's option, which may be a fraction.
func perDevice(f *fit.Framework, batch int64) string {
	return "per_device_batch_size=" + strconv.FormatFloat(float64(batch)/float64(f.Devices), 'f', -1, 64)
}
