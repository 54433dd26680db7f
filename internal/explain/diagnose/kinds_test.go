package diagnose

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/memplan/memplan/hlo"
	"github.com/memplan/memplan/planner"
)

const (
	xlaRefusal = "jax.errors.JaxRuntimeError: RESOURCE_EXHAUSTED: Out of memory while trying to allocate "
	bfcWarning = "Allocator (GPU_0_bfc) ran out of memory trying to allocate 4.00GiB (rounded to " +
		"4294967296)requested by op \n"
	bfcAdvice = "If the cause is memory fragmentation maybe the environment variable " +
		"'TF_GPU_ALLOCATOR=cuda_malloc_async' " +
		"will improve the situation. \nCurrent allocation summary follows.\nCurrent allocation summary follows.\n"
)

// poolInPieces is a map with 40 hundredths free.
var poolInPieces = strings.Repeat("*****x____", 10) + "\n"

// gpuSamples are XLA's failures on a GPU, and the driver's.
var gpuSamples = []sample{
	{"gpu-over-limit.log", "hbm", Temporaries, 0, 0, 51 * gib, "all the temporaries|reached 52.00 GiB|91% of its pool"},
	{"gpu-xla-bfc-only.log", "hbm", Temporaries, 0, 0, 72 * gib, "not one array"},
	{"gpu-pool-full.log", "hbm", Resident, 0, 0, 320 * mib, "0% of its pool free|XLA_CLIENT_MEM_FRACTION|live_arrays"},
	{"gpu-tiny-program.log", "hbm", Resident, 18 * mib, 0, 9 * mib, "held outside it"},
	{"gpu-results.log", "hbm", Arguments, 15343770665, 0, 3 * gib, "Return fewer"},
	{"gpu-base-limit.log", "hbm", Arguments, 90 * gib, 19 * gib, 0, "cannot run|at least 8 times"},
	{"gpu-base-limit-remat.log", "hbm", Arguments, 9000 * gib, 28 * gib, 0, "cannot run|512 times"},
	{"gpu-autotune.log", "hbm", Unknown, 0, 0, 6 * gib, "jit(step)/add|f32[4,8192,8192,6]|autotune_level=0"},
	{"gpu-malloc-async.log", "hbm", OneRequest, 10 * gib, 40 * gib, 300 * gib, "7.5 times the limit"},
	{"gpu-startup.log", "hbm", OtherProcess, 0, 0, 0, "already full|nvidia-smi"},
	{"gpu-neighbour.log", "hbm", OtherProcess, 0, 0, 13088912835, "its pool of 16.00 GiB|would have fitted"},
	{"gpu-backoff.log", "hbm", OtherProcess, 0, 0, 12 * gib, "not yet a failure|PREALLOCATE=false"},
	{"gpu-nccl.log", "hbm", OutsidePool, 0, 0, 0, "NCCL|Lower XLA_CLIENT_MEM_FRACTION"},
	{"gpu-command-buffers.log", "hbm", OutsidePool, 0, 0, 0, "Lower XLA_CLIENT_MEM_FRACTION|enable_command_buffer="},
	{"bfc-retried.log", "hbm", None, 0, 0, 17469779476, "only a warning"},
	{"tf-dst-tensor.log", "hbm", Unknown, 0, 0, 0, "copied whole|tf.data"},
	{bfcWarning + bfcAdvice + poolInPieces + bfcWarning + xlaRefusal + "4.00GiB. [executable_name='jit_step']",
		"hbm", Unknown, 0, 0, 4 * gib, "jit_step|40% of its pool free"},
	{xlaRefusal + "400.00GiB with allocator GPU_0_bfc on device 0. [executable_name='jit_step']",
		"hbm", OneRequest, 0, 0, 400 * gib, "too large by itself|--graph step.mlir"},
	{xlaRefusal + "400.00GiB. [executable_name='jit_broadcast_in_dim']", "hbm", OneTensor, 0, 0, 400 * gib, "one op"},
	{"Failed to determine best cudnn convolution algorithm for:\n%cudnn-conv.1 = (f32[64,8,512,512]{3,2,1,0}, " +
		"u8[0]{0}) " +
		"custom-call(%a, %b)\nOriginal error: " + xlaRefusal + "553648128 bytes.",
		"hbm", Unknown, 0, 0, 528 * mib, "autotuner|cudnn-conv.1"},
	{"Failed to load in-memory CUBIN (compiled for a different GPU?).: CUDA_ERROR_OUT_OF_MEMORY: out of memory",
		"hbm", OutsidePool, 0, 0, 0, "a kernel's code"},
	{"CUDA runtime implicit initialization on GPU:0 failed. Status: out of memory",
		"hbm", OtherProcess, 0, 0, 0, "ALLOW_GROWTH"},
	{"OOM when allocating tensor with shape[8,1024,1024,1024] and type float",
		"hbm", OneTensor, 0, 0, 32 * gib, "32.00 GiB by itself"},
	{"RuntimeError: CUDA error: out of memory", "hbm", Unknown, 0, 0, 0, "nvidia-smi|empty_cache"},
}

// frameworkSamples are PyTorch's, vLLM's and the newer of the TPU's.
var frameworkSamples = []sample{
	{"torch-allowed.log", "hbm", Cap, 8491787878, 8504035246, 20 * mib, "set_per_process_memory_fraction"},
	{"torch-free.log", "hbm", Unknown, 6.5 * gib, 16 * gib, 900 * mib, "not full|WSL2"},
	{"torch-hip-device.log", "hbm", OneTensor, 214748365, 16535624090, 18 * gib, "by itself"},
	{"torch-vllm-advice.log", "hbm", Unknown, 15507851837, 15633680957, 300 * mib, "max_num_seqs"},
	{"memory allocation failed with OOM on device 0 while trying to allocate 20971520 bytes (free: 1, total: 9).",
		"hbm", None, 0, 0, 20 * mib, "tries again"},
	{"mps.log", "hbm", Unknown, 17.5 * gib, 19466939269, 900 * mib, "Apple|16.40 GiB|torch.mps"},
	{"vllm-start.log", "hbm", OtherProcess, 14914273935, 47663399567, 42895985869, "13.89 GiB was in use|0.68 or less"},
	{"vllm-cache.log", "hbm", KVCache, 0, 0, 0, "max_model_len to 40112"},
	{"To serve at least one request with the model's max seq len (8192), (4.00 GiB KV cache is needed, " +
		"which is larger " +
		"than the available KV cache memory (1.00 GiB). Based on the available memory, " +
		"the estimated maximum model length is 2048.",
		"hbm", KVCache, 0, 0, 4 * gib, "leave 1.00 GiB|max_model_len to 2048"},
	{"ValueError: No available memory for the cache blocks.", "hbm", KVCache, 0, 0, 0, "quantize"},
	{"RuntimeError: Not enough memory. Please try to increase --mem-fraction-static.", "hbm", KVCache, 0, 0, 0, "SGLang|Raise --mem"},
	{"ValueError: Loaded weights leave no GPU memory for the KV cache under --mem-fraction-static=0.5.",
		"hbm", KVCache, 0, 0, 0, "SGLang|--tp-size"},
	{"File \"/sglang/srt/models/llama.py\"\nCUDA out of memory. Tried to allocate 20.00 MiB.",
		"hbm", Unknown, 0, 0, 20 * mib, "lower --mem-fraction-static"},
	{"Out of memory allocating 107,374,182,400 bytes (allocated so far: 0 bytes).", "hbm", OneTensor, 0, 0, 100 * gib, "by itself"},
	{"Out of memory allocating 512 bytes (allocated so far: 1,073,741,824 bytes, limit set to: 1,073,741,824 bytes).",
		"hbm", Cap, gib, gib, 512, "CUPY_GPU_MEMORY_LIMIT"},
	{"tpu-total-not-temporaries.log",
		"hbm", Unknown, 20 * gib, 15.75 * gib, 0, "the whole program's|--graph step.mlir"},
	{"tpu-temporaries-wrapped.log", "hbm", Unknown, 43057047142, 33543694582, 0, "the whole program's"},
	{"tpu-sparsecore-scratch.log", "sparsecore", Kernel, 600000, 524284, 0, "SparseCore|Saving HBM does not help"},
	{"tpu-sparsecore-hbm.log", "hbm", SparseCore, 122 * gib, 102800042230, 0, "110.00 GiB|embedding tables"},
	{"tpu-torch-xla.log", "hbm", Arguments, 59.5 * gib, 0, 256 * mib, "52.50 GiB of outputs|torch_xla.sync"},
}

var hostSamples = []sample{
	{"host-allocator.log", "host", Unknown, 0, 0, 32 * gib, "pinned|XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB"},
	{"host-pinned.log", "host", Unknown, 0, 0, 16 * gib, "pinned|XLA_PJRT_GPU_HOST_MEMORY_LIMIT_GB"},
	{"host-cpu-backend.log", "host", Unknown, 0, 0, 64 * gib, "CPU backend"},
	{"host-kill-kernel.log", "host", Unknown, 61050000 << 10, 0, 0, "by the kernel|58.22 GiB of RAM"},
	{"host-kill-slurm.log", "host", Unknown, 0, 0, 0, "--mem."},
	{"Last State: Terminated\n  Reason: OOMKilled\n  Exit Code: 137",
		"host", Unknown, 0, 0, 0, "resources.limits.memory"},
	{"DataLoader worker (pid 71) is killed by signal: Killed.",
		"host", Unknown, 0, 0, 0, "does not prove|loader workers"},
	{"./train.sh: line 7:  4711 Killed      python train.py\ndone", "host", Unknown, 0, 0, 0, "does not prove"},
}

func TestAdviceFitsTheFrameworkAndTheFigures(t *testing.T) {
	for _, c := range []struct {
		log, device string
		cause       Cause
		// first is part of the first fix, and never is nowhere in the finding.
		first, never string
	}{
		{"gpu-over-limit.log", "rtx4090", Temporaries, "Divide the batch on each device by 4", "MEM_FRACTION"},
		{"gpu-xla-bfc-only.log", "h100", Temporaries, "Halve the batch", "tf.config"},
		{"gpu-results.log", "rtx3060", Arguments, "Return fewer", "Shard the arguments"},
		{"gpu-tiny-program.log", "", Resident, "Hold less", "Donate"},
		{"gpu-temporaries.log", "rtx3080", Temporaries, "by 4", "MEM_FRACTION"},
		{"tpu-arguments.log", "", Arguments, "Shard the arguments", "No one change"},
		{"tpu-torch-xla.log", "v5e", Arguments, "Return fewer", "jax."},
		{"Attempting to allocate 3.00G. That was not possible. There are 1.00G free.\n[[{{node XRTExecute}}]]",
			"", Unknown, "lower the batch", "jax."},
		{"tpu-total-not-temporaries.log", "", Unknown, "at least 2 times the devices", "checkpoint"},
		{"torch-hip-device.log", "", OneTensor, "Do not make", "matches"},
		{"torch-vllm-advice.log", "", Unknown, "max_num_seqs", "checkpoint"},
		{"torch-allowed.log", "", Cap, "Raise the cap", "expandable"},
		{"host-pinned.log", "", Unknown, "Offload less", "TF_GPU"},
		{bfcWarning + poolInPieces, "a100-40gb", Fragmentation, "XLA_PYTHON_CLIENT_ALLOCATOR", "TF_GPU"},
		{"BufferAssignment stats:\nparameter allocation: 20.00GiB\npreallocated temp allocation: 21.00GiB\n" +
			"total allocation: 41.00GiB", "t4", Temporaries, "at least 4 times the devices", "MEM_FRACTION"},
	} {
		var options Options
		if c.device != "" {
			d := must(planner.FindDevice(c.device))
			options.Device = &d
		}
		f := explainText(t, sample{log: c.log}.text(t), options)[0]
		isRight := f.Cause == c.cause && strings.Contains(f.Fixes[0].Summary, c.first)
		if !isRight || strings.Contains(fmt.Sprint(*f), c.never) {
			t.Errorf("%s: got %+v, want %+v", c.log, *f, c)
		}
	}
}

func TestARetryIsLeftOutBesideAFailure(t *testing.T) {
	text := sample{log: "gpu-backoff.log"}.text(t) + sample{log: "bfc-retried.log"}.text(t) +
		xlaRefusal + "4.00GiB.\nThe command failed with exit code 137."
	findings := explainText(t, text, Options{})
	refusal := func(s string) bool { return strings.Contains(s, "refused the allocator 12.00 GiB") }
	if len(findings) != 1 || findings[0].Requested != 4*gib || !slices.ContainsFunc(findings[0].Evidence, refusal) {
		t.Errorf("got %+v", findings)
	}
}

// The word is too common to mean anything elsewhere.
func TestKilledAloneIsAFailureOnlyAtTheEnd(t *testing.T) {
	for text, want := range map[string]int{"step 10, loss 3.2\nKilled\n": 1, "Killed 3 stale workers\nstep 1": 0} {
		if findings := explainText(t, text, Options{}); len(findings) != want {
			t.Errorf("%q: got %+v", text, findings)
		}
	}
}

func TestAContainerThatWasNotKilledIsNoFailure(t *testing.T) {
	if findings := explainText(t, `"Paused": false, "OOMKilled": false,`, Options{}); len(findings) != 0 {
		t.Errorf("got %+v", findings[0])
	}
}

func TestTheGraphGivesTheCauseThatTheLogLacks(t *testing.T) {
	for cause, r := range map[Cause]planner.Result{
		Arguments:   {Arguments: 12 * gib, Outputs: 8 * gib},
		Temporaries: {Arguments: 2 * gib, Temporaries: 18 * gib},
		Padding:     {Temporaries: 20 * gib, Padding: 10 * gib},
	} {
		r.Peak, r.Compiled, r.Low, r.High = 20*gib, 20*gib, 20*gib, 20*gib
		f := explainText(t, sample{log: "tpu-total-not-temporaries.log"}.text(t), Options{Graph: true})[0]
		Join(f, must(hlo.Parse("HloModule m\nENTRY e {\n ROOT a = f32[] parameter(0)\n}\n")), &r)
		if f.Cause != cause || f.Fixes[0].Saves < f.Used-f.Limit {
			t.Errorf("got %+v, want %s", f, cause)
		}
	}
}
