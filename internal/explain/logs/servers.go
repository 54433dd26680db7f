package logs

// These are the servers of language models, which fill what the weights leave with a KV cache.
const (
	VLLM   = "vLLM"
	SGLang = "SGLang"
)

// serverPhrases read the checks that a server makes of a GPU before it loads the weights, and of the KV cache after.
var serverPhrases = []phrase{
	on(`Free memory on device (?:\w+:\d+)? \(([\d.]+)/([\d.]+) GiB\) on startup is less than `+
		`desired GPU memory utilization \([\d.]+, ([\d.]+) GiB\)`, func(w *writer, m []string) {
		w.open(ServerStart, HBM).set([]string{m[0] + "G", m[1] + "G", m[2] + "G"}, Free, Limit, Requested)
	}),
	on(`max seq len \(NUMBER\) is larger than the maximum number of tokens that can be stored in KV cache \(NUMBER\)`,
		func(w *writer, m []string) {
			r := w.open(KVCache, HBM)
			r.Tokens, r.TokensFit = size(m[0]), size(m[1])
		}),
	on(`max seq len \(NUMBER\), \(?SIZE KV cache is needed, `+
		`which is larger than the available KV cache memory \(SIZE\)`,
		func(w *writer, m []string) {
			r := w.open(KVCache, HBM)
			r.Tokens = size(m[0])
			r.set(m[1:], Requested, Free)
		}),
	within(KVCache, `estimated maximum model length is NUMBER`,
		func(r *Report, m []string) { r.TokensFit = size(m[0]) }),
	opens(KVCache, HBM, `No available memory for the cache blocks`),
	aside(KVCache, HBM, SGLang, `Please try to increase --mem-fraction-static`),
	aside(KVCache, HBM, SGLang, `memory for the KV cache under --mem-fraction-static`),
}
