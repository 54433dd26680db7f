package diagnose

import "github.com/memplan/memplan/internal/explain/logs"

// cupy has little to go on: the request, what the pool has taken, and any cap. It does not give the card's size.
func (q *inquiry) cupy() {
	allowed := q.figure(logs.Allowed)
	overCap := allowed > 0 && q.Used+q.Requested > allowed
	if overCap {
		q.Limit = allowed
	}
	q.failedRequest()
	q.Note("CuPy's pool holds %s. It gives back its free blocks before it fails, so each of the rest holds a live array.", bytes(q.Used))
	switch {
	case q.tooLarge() || q.Limit == 0 && q.Requested > max(beyondMostGPUs, q.Used):
		q.oneTensor("the one asked for", nil, q.Requested)
	case overCap:
		q.Cause = Cap
		q.Suggest(0, "If the card has room, raise the cap: CUPY_GPU_MEMORY_LIMIT, or the pool's set_limit.")
	case q.Used+q.Requested < q.Limit*4/5:
		q.Cause = OtherProcess
		q.Note("With the request that is well under %s, so the rest is held outside the pool.", bytes(q.Limit))
		q.suggestOtherUsers(q.Limit - q.Used)
		return
	case q.Limit == 0:
		q.Note("The log does not give the card's size. Name it with --device or --memory.")
	}
	q.Suggest(0, "Delete arrays that are no longer needed, and work on large ones a slice at a time.")
	q.Suggest(0, "Print cupy.get_default_memory_pool().used_bytes() after each step. If it rises, something keeps earlier arrays.")
}
