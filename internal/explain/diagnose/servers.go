package diagnose

import (
	"fmt"
	"math"

	"github.com/memplan/memplan/internal/base/units"
	"github.com/memplan/memplan/internal/explain/logs"
)

func (q *inquiry) serverStart() {
	free := q.figure(logs.Free)
	q.Cause, q.Used = OtherProcess, max(q.Limit-free, 0)
	q.Summary = fmt.Sprintf("vLLM did not start: it wants %s of the GPU, and %s of %s is free.",
		bytes(q.Requested), bytes(free), bytes(q.Limit))
	q.Note("%s was in use before the model was loaded, so a shorter context does not help.", bytes(q.Used))
	share := math.Floor(100*float64(free)/float64(max(q.Limit, 1))) / 100
	// The driver and vLLM's own context take some of any card.
	if q.Used < min(q.Limit/10, 2<<30) {
		q.Cause = Cap
		q.Note("That is little, so the share that vLLM was asked to take is too high.")
	} else {
		q.suggestOtherUsers(q.Used)
	}
	if share >= 0.1 {
		q.Suggest(0, "Set gpu_memory_utilization to %.2f or less.", share)
	}
}

func (q *inquiry) kvCache() {
	r := q.report
	q.Cause = KVCache
	if r.By == logs.SGLang {
		q.Summary = "SGLang did not start: the weights leave none of its share of the device for the KV cache."
		q.Suggest(0, "Raise --mem-fraction-static. That leaves less for activations, so lower --chunked-prefill-size if they then fail.")
		q.Suggest(0, "Quantize the weights, or spread them with --tp-size.")
		q.suggestOtherUsers(0)
		return
	}
	q.Summary = "vLLM did not start: the weights and activations leave no memory for the KV cache."
	if r.Tokens > 0 {
		q.Summary = fmt.Sprintf("vLLM did not start: its KV cache cannot hold one request of %s tokens.",
			units.Count(r.Tokens))
	}
	if r.Has(logs.Free) {
		q.Note("That needs %s, and the weights and activations leave %s.",
			bytes(q.Requested), bytes(q.figure(logs.Free)))
	}
	switch {
	case r.TokensFit > 0:
		q.Note("There is room for %s tokens.", units.Count(r.TokensFit))
		q.Suggest(0, "Set max_model_len to %d or less.", r.TokensFit)
	case r.Tokens > 0:
		q.Suggest(0, "Lower max_model_len.")
	}
	q.Suggest(0, "Leave more for the cache: quantize the weights, or spread them with tensor_parallel_size.")
	q.Suggest(0, "If the card is otherwise idle, raise gpu_memory_utilization.")
	if r.Tokens > 0 {
		q.Suggest(0, "Halve a 16-bit cache with kv_cache_dtype=fp8.")
	} else {
		q.Suggest(0, "Lower max_num_seqs and max_num_batched_tokens, which size the activations.")
	}
}

// serveLess leaves a server more room beside its KV cache.
func (q *inquiry) serveLess(saves int64) {
	if q.setting.Server == logs.SGLang {
		q.Suggest(saves, "Lower SGLang's --chunked-prefill-size or --max-running-requests. Or lower --mem-fraction-static, "+
			"which shrinks the KV cache and leaves more for the rest.")
		return
	}
	q.Suggest(saves, "Lower vLLM's max_num_seqs or max_num_batched_tokens. Or lower gpu_memory_utilization, "+
		"which shrinks the KV cache and leaves more for the rest.")
}
