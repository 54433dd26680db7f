package logs

// Setting is what a log shows, anywhere in it, of the software and the machine. Advice depends on it.
type Setting struct {
	JAX, TensorFlow, Torch, TorchXLA bool
	// Server is VLLM, SGLang or "".
	Server string
	// Maker is the GPU's, if the log shows that it is not NVIDIA.
	Maker string
	// Refused is the first request for a pool that the driver refused, or 0.
	Refused int64
	// Graph is PyTorch/XLA's account of the last graph that it compiled, or nil.
	Graph *Report
}

// settingPhrases know a framework by its errors and the paths in its tracebacks.
var settingPhrases = []phrase{
	shows(`jaxlib\.`, func(s *Setting) { s.JAX = true }),
	shows(`JaxRuntimeError`, func(s *Setting) { s.JAX = true }),
	shows(`tensorflow\.python\.framework\.errors`, func(s *Setting) { s.TensorFlow = true }),
	shows(`torch\.distributed\.DistBackendError`, func(s *Setting) { s.Torch = true }),
	shows(`-packages/torch/`, func(s *Setting) { s.Torch = true }),
	shows(`torch_xla`, func(s *Setting) { s.TorchXLA = true }),
	shows(`Bad StatusOr access`, func(s *Setting) { s.TorchXLA = true }),
	shows(`Exception in device=TPU`, func(s *Setting) { s.TorchXLA = true }),
	shows(`/vllm/(?:v1|worker|engine|model_executor)/`, func(s *Setting) { s.Server = VLLM }),
	shows(`lowering max_num_seqs`, func(s *Setting) { s.Server = VLLM }),
	shows(`/sglang/srt/`, func(s *Setting) { s.Server = SGLang }),

	on(`Graph input size: `+binarySize, func(w *writer, m []string) {
		s := &w.log.Setting
		s.TorchXLA, s.Graph = true, newReport(Compiled, HBM)
		s.Graph.Figures[Arguments] = size(m[0])
	}),
	analysis(`Graph output size: `, Outputs),
	analysis(`Aliased Input size: `, Shared),
	analysis(`Intermediate tensor size: `, Temporaries),
}

func shows(pattern string, mark func(*Setting)) phrase {
	return on(pattern, func(w *writer, _ []string) { mark(&w.log.Setting) })
}

// analysis makes a phrase for a row that PyTorch/XLA prints after it compiles, under PT_XLA_DEBUG_LEVEL.
func analysis(label string, f Figure) phrase {
	return on(label+binarySize, func(w *writer, m []string) {
		if g := w.log.Setting.Graph; g != nil {
			g.Figures[f] = size(m[0])
		}
	})
}
