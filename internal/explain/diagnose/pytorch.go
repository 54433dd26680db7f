package diagnose

import (
	"github.com/memplan/memplan/internal/explain/logs"
)

func (q *inquiry) pytorch() {
	r, free, cached, allocated := q.report, q.figure(logs.Free), q.figure(logs.Cached), q.figure(logs.Allocated)
	if r.Has(logs.Free) {
		q.Used = max(q.Limit-free, 0)
	}
	q.failedRequest()
	if r.Has(logs.Allocated) {
		q.Note("%s was free. PyTorch's live tensors hold %s, and its cache %s more.",
			bytes(free), bytes(allocated), bytes(cached))
	} else if r.Has(logs.Free) {
		q.Note("%s was free.", bytes(free))
	}
	if q.hadRoom() {
		return
	}
	own := max(q.figure(logs.Own), allocated+cached)
	outside := q.Used - own
	crowded := r.Has(logs.Allocated) && outside > q.Limit/5 && outside+free >= q.Requested
	if crowded {
		q.Note("%s of the GPU is held outside this process's PyTorch, which has only %s.", bytes(outside), bytes(own))
		q.suggestOtherUsers(outside)
	}
	if len(r.Processes) > 1 {
		q.Note("The message lists %d processes on this GPU.", len(r.Processes))
	}
	switch {
	case cached+free >= q.Requested && cached > q.Limit/10 && !crowded:
		q.fragmented(cached + free)
	case crowded && outside > own:
		q.Cause = OtherProcess
	case q.tooLarge():
		q.oneTensor("the one asked for", nil, q.Requested)
	case allocated > q.Limit/2 || q.setting.Server != "":
		q.liveTensors("torch.cuda.memory_allocated()")
	case !crowded:
		q.Suggest(0, "Lower the batch, or the size of the inputs.")
	}
	// Joined pieces are of use only if they are enough, and a cache that is a sliver of the card is not in the way.
	if cached+free >= q.Requested && cached > q.Limit/100 {
		q.Suggest(cached, "Set PYTORCH_ALLOC_CONF=expandable_segments:True "+
			"(PYTORCH_CUDA_ALLOC_CONF in older releases), "+
			"so that the cache's pieces can be joined.")
	}
	if q.setting.Server == "" {
		q.Suggest(0, "To see who made each tensor, call torch.cuda.memory._record_memory_history() at the start, "+
			"and _dump_snapshot() on the failure.")
	}
}

// hadRoom explains a request that failed though the card had room for it, and reports whether it had.
func (q *inquiry) hadRoom() bool {
	// PyTorch asks the driver for up to 20 MiB more than the request, and the driver keeps a little back.
	const segment, margin = 20 << 20, 64 << 20
	free, allowed := q.figure(logs.Free), q.figure(logs.Allowed)
	held := q.figure(logs.Allocated) + q.figure(logs.Cached)
	switch {
	case free < q.Requested+segment:
		return false
	case allowed > 0 && held+q.Requested+segment > allowed:
		q.Cause, q.Used, q.Limit = Cap, held, allowed
		q.failedRequest()
		q.Note("The card is not full: the process has capped itself at %s.", bytes(allowed))
		q.Suggest(free, "Raise the cap, or remove the call of torch.cuda.set_per_process_memory_fraction.")
	case free >= q.Requested+max(margin, q.Requested/10):
		q.Note("That is more than the request, so the card was not full. " +
			"Suspect the driver or the allocator's settings.")
		q.Suggest(0, "If expandable_segments is set, try without it. "+
			"On Windows and WSL2, update the driver and give the host more memory or swap, which backs the GPU's.")
		q.Suggest(0, "Watch %s for another process that takes the memory for a moment.", q.smi())
	default:
		return false
	}
	return true
}

// liveTensors explains a memory that the process's own tensors fill. The gauge is the call that measures them.
func (q *inquiry) liveTensors(gauge string) {
	if q.setting.Server != "" {
		q.Note("The server's weights, KV cache and activations fill the memory, not this request.")
		q.serveLess(0)
		q.Suggest(0, "If it failed while loading the weights, quantize them, or spread them by tensor parallelism.")
		return
	}
	q.Note("Live tensors fill the memory, not this request. " +
		"The message does not say whether they are weights, activations or kept from earlier steps.")
	q.Suggest(0, "Lower the batch or use a smaller model. In training, recompute with torch.utils.checkpoint; "+
		"in inference, run under torch.inference_mode().")
	q.Suggest(0, "Print %s after each step. If it rises, something keeps tensors from earlier steps.", gauge)
}

func (q *inquiry) mps() {
	allocated := q.figure(logs.Allocated)
	q.failedRequest()
	q.Note("This is an Apple GPU (MPS), whose limit is a share of the host's memory. "+
		"PyTorch's tensors hold %s, and Metal %s more for the process.", bytes(allocated), bytes(q.Used-allocated))
	switch {
	case q.tooLarge():
		q.oneTensor("the one asked for", nil, q.Requested)
	case allocated < q.Used/2:
		q.Note("Most of it is not tensors. Metal keeps a graph for each shape that it has seen.")
		q.Suggest(0, "Pad inputs to a few shapes, and call torch.mps.empty_cache() between steps.")
	default:
		q.liveTensors("torch.mps.current_allocated_memory()")
	}
	q.Suggest(0, "PYTORCH_MPS_HIGH_WATERMARK_RATIO=0.0 lifts the limit, but the whole machine may then swap or hang.")
}
