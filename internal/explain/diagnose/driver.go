package diagnose

import (
	"fmt"

	"github.com/memplan/memplan/internal/explain/logs"
)

// The reports here are of memory that the driver refused, outside any framework's pool.

func (q *inquiry) startup() {
	q.Cause = OtherProcess
	q.Summary = "The GPU was already full at start-up: the driver had no room to open it."
	q.Note("Nothing of this program was on it yet, so another process holds it. " +
		"A smaller model or batch does not help.")
	q.shareCard()
}

func (q *inquiry) backoff() {
	q.Cause = OtherProcess
	q.Summary = fmt.Sprintf("The driver refused the allocator %s for its pool.", bytes(q.Requested))
	q.Note("The allocator tries again with less, so this is not yet a failure, " +
		"but the program has less than it expects.")
	q.Note("At start-up, that means that another process holds part of the card, " +
		"or another framework in this one does.")
	q.shareCard()
}

// smallPool explains a request that the pool would have held, had the driver given all of it.
func (q *inquiry) smallPool() {
	q.Cause = OtherProcess
	q.Note("The driver had refused the allocator its pool of %s, so it took a smaller one. The request would have fitted in the whole.",
		bytes(q.setting.Refused))
	q.Note("Another process holds part of the card, or another framework in this one does.")
	q.shareCard()
}

// noteRefusal adds a refused pool to a later failure, whose limit was then lower than it seems.
func (q *inquiry) noteRefusal() {
	inPool := q.report.Kind == logs.BFC || q.report.Kind == logs.XLAGPU
	if refused := q.setting.Refused; refused > 0 && q.Space == logs.HBM && inPool && q.Cause != OtherProcess {
		q.Note("The driver also refused the allocator %s for its pool. "+
			"If that was at start-up, another process holds part of the card.", bytes(refused))
	}
}

func (q *inquiry) shareCard() {
	q.suggestOtherUsers(0)
	if !q.notJAX() {
		q.Suggest(0, "For JAX to share a card, set XLA_PYTHON_CLIENT_PREALLOCATE=false in each process. "+
			"If TensorFlow only loads the data, hide the GPU from it with tf.config.set_visible_devices([], 'GPU').")
	}
	if s := q.setting; s.TensorFlow || !s.JAX && !q.notJAX() {
		q.Suggest(0, "For TensorFlow to share a card, set TF_FORCE_GPU_ALLOW_GROWTH=true in each process.")
	}
}

func (q *inquiry) library() {
	by := q.report.By
	q.Cause = OutsidePool
	q.Summary = fmt.Sprintf("The GPU had no room for %s.", by)
	q.Note("That memory comes from the driver, outside the framework's pool. A larger pool leaves less for it.")
	q.shrinkPool()
	if by == logs.CommandBuffer {
		q.Suggest(0, "Turn command buffers off with XLA_FLAGS=--xla_gpu_enable_command_buffer= (an empty value).")
		q.Suggest(0, "If it fails only after many steps, look for a function that is compiled again at each.")
	}
	q.suggestOtherUsers(0)
}

func (q *inquiry) shrinkPool() {
	switch s := q.setting; {
	case s.Server != "":
		q.serveLess(0)
	case s.Torch && !s.JAX && !s.TorchXLA:
		q.Suggest(0, "Leave more of the card free: lower the batch, "+
			"or call torch.cuda.empty_cache() before this point.")
	case s.TensorFlow && !s.JAX:
		q.Suggest(0, "Keep TensorFlow's pool smaller with TF_FORCE_GPU_ALLOW_GROWTH=true.")
	case s.JAX || q.report.By == logs.CommandBuffer:
		q.Suggest(0, "Lower %s by .05 or more. It is .75 by default.", memFraction)
	default:
		q.Suggest(0, "Keep the pool smaller. In JAX, lower %s. In TensorFlow, set TF_FORCE_GPU_ALLOW_GROWTH=true. "+
			"In PyTorch, lower the batch.", memFraction)
	}
}

func (q *inquiry) driver() {
	q.Summary = "The GPU's driver was out of memory."
	q.Note("The error is not from a framework's allocator, and gives no size. " +
		"Either another process holds the card, or this one's pool left the driver no room.")
	q.suggestOtherUsers(0)
	q.shrinkPool()
}
