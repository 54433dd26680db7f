package diagnose

import "github.com/memplan/memplan/internal/explain/logs"

// The advice here is shared by several rules. It is worded for the framework that the log shows, and sized to the gap.

const (
	// JAX refuses to start if both names are set.
	memFraction = "XLA_CLIENT_MEM_FRACTION (in place of the older XLA_PYTHON_CLIENT_MEM_FRACTION)"
	donate      = "Donate the arguments that the step replaces (donate_argnums in JAX), " +
		"so that its results reuse their memory."
)

// notJAX reports whether the log shows another framework, and no sign of JAX.
func (q *inquiry) notJAX() bool {
	s := q.setting
	return s.TorchXLA || !s.JAX && (s.TensorFlow || s.Torch || s.Server != "")
}

// smi names the tool that lists a GPU's users.
func (q *inquiry) smi() string {
	switch q.setting.Maker {
	case "AMD":
		return "amd-smi"
	case "Intel":
		return "xpu-smi"
	}
	return "nvidia-smi"
}

// excess is how far the program is over the limit, or 0 if it is not known to be.
func (q *inquiry) excess() int64 {
	if q.Limit == 0 {
		return 0
	}
	return max(q.need()-q.Limit, 0)
}

// divisor is the least power of two by which to divide a part so that the program fits. It is 2 if none would do.
func (q *inquiry) divisor(part int64) int64 {
	const most = 1024
	for n := int64(2); n <= most; n *= 2 {
		if part-part/n >= q.excess() {
			return n
		}
	}
	return 2
}

// devicesNeeded is how many times the limit the program takes, rounded up. There must be a limit.
func (q *inquiry) devicesNeeded() int64 { return (q.need() + q.Limit - 1) / q.Limit }

// closeGap adds a fix that is enough, if none of those that have a price is.
func (q *inquiry) closeGap() {
	if q.excess() == 0 || len(q.Fixes) == 0 || q.Fixes[0].Saves == 0 || q.Fixes[0].Saves >= q.excess() {
		return
	}
	need, n := q.need(), q.devicesNeeded()
	q.Suggest(need-need/n, "No one change below saves the %s that is lacking. "+
		"Make several, or shard both the arguments and the batch over at least %d times the devices.",
		bytes(q.excess()), n)
}

func (q *inquiry) shrinkArguments(arguments, results int64) {
	// A step that returns its state has results as large as its arguments. Only more than that can be cut.
	if results > arguments+arguments/10 {
		how := "reduce large results inside the program, or compute them a part at a time."
		if q.setting.TorchXLA {
			how = "every tensor that Python still refers to at torch_xla.sync() is an output, " +
				"so delete those not needed."
		}
		q.Suggest(results, "Return fewer or smaller results: %s", how)
	}
	if arguments < results/10 {
		return
	}
	const batch = "A smaller batch shrinks only those that have a batch axis."
	if n := q.divisor(arguments); n > 2 {
		q.Suggest(arguments-arguments/n, "Shard the arguments (weights, optimizer state, caches) "+
			"over %d times the devices. "+batch, n)
		return
	}
	q.Suggest(arguments/2, "Shard the arguments (weights, optimizer state, caches) over twice the devices, "+
		"or store them in half the bits. "+batch)
}

func (q *inquiry) shrinkTemporaries(size int64) {
	n := q.divisor(size)
	switch {
	case q.setting.Server != "":
		q.serveLess(size - size/n)
		return
	case n > 2:
		q.Suggest(size-size/n, "Divide the batch on each device by %d, and accumulate gradients. "+
			"That divides the temporaries that have a batch axis.", n)
	default:
		q.Suggest(size/2, "Halve the batch on each device, and accumulate gradients. "+
			"That halves the temporaries that have a batch axis.")
	}
	how := "jax.checkpoint, tf.recompute_grad"
	switch s := q.setting; {
	case s.TorchXLA:
		how = "torch_xla.utils.checkpoint"
	case s.JAX:
		how = "jax.checkpoint"
	case s.TensorFlow:
		how = "tf.recompute_grad"
	}
	q.Suggest(0, "Recompute activations in place of keeping them (%s).", how)
}

// suggestGraph says how to get the program, which shows what a log cannot.
func (q *inquiry) suggestGraph() {
	if !q.options.Graph && (q.Cause == Unknown || q.Cause == OneRequest) {
		how := "In JAX, save jax.jit(step).lower(*args).as_text(debug_info=True) as step.mlir, " +
			"and add --graph step.mlir"
		if q.notJAX() {
			how = "Add --graph DIR, with the dump below,"
		}
		q.Suggest(0, "%s to this command. memplan then gives the cause.", how)
	}
	q.Suggest(0, "Run again with XLA_FLAGS=--xla_dump_to=DIR. Then memplan check DIR shows all that is live "+
		"at the peak, and memplan fit DIR finds the cheapest change that fits.")
}

// suggestCensus says how to see what is on the device between programs.
func (q *inquiry) suggestCensus() {
	switch s := q.setting; {
	case s.Server != "":
		q.serveLess(0)
	case s.TorchXLA:
		q.Suggest(0, "To see when the memory fills, print torch_xla.core.xla_model.get_memory_info() after each step. "+
			"PT_XLA_DEBUG_LEVEL=2 prints the sizes of each graph.")
	case s.TensorFlow && !s.JAX:
		q.Suggest(0, "To see when the memory fills, print tf.config.experimental.get_memory_info after each step.")
	case s.JAX:
		q.Suggest(0, "To see what holds the memory, list jax.live_arrays() just before the failure, "+
			"or call jax.profiler.save_device_memory_profile.")
	default:
		q.Suggest(0, "See what holds the memory just before the failure: "+
			"with jax.live_arrays() in JAX, or torch_xla.core.xla_model.get_memory_info() in PyTorch/XLA.")
	}
}

// suggestFraction offers JAX's pool more of the card, unless that is known to be too little.
func (q *inquiry) suggestFraction() {
	const gain = 5 // from 75% to 90% is a fifth more
	if q.notJAX() || q.Space != logs.HBM || q.report.Allocator == logs.Async || q.excess() > q.Limit/gain {
		return
	}
	q.Suggest(0, "JAX takes 75%% of a GPU by default. If the card is otherwise idle, set %s to .90.", memFraction)
}

// suggestOrder is the cure for a BFC pool that is in pieces.
func (q *inquiry) suggestOrder() {
	async := "TF_GPU_ALLOCATOR=cuda_malloc_async"
	if q.fromXLA() && !q.notJAX() {
		async = "XLA_PYTHON_CLIENT_ALLOCATOR=cuda_async"
	}
	advice := "Allocate the large arrays first, and keep shapes the same from step to step."
	if q.report.Allocator != logs.Async {
		advice += " On a GPU, try " + async + "."
	}
	q.Suggest(0, "%s", advice)
}

func (q *inquiry) suggestOtherUsers(saves int64) {
	q.Suggest(saves, "Stop the other processes on this GPU, or move to another with CUDA_VISIBLE_DEVICES. "+
		"%s lists them.", q.smi())
}
