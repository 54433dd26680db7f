package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/memplan/memplan/internal/explain/logs"
)

// fromXLA reports whether XLA made the request. It shares its allocator with TensorFlow, but names no op to it.
func (q *inquiry) fromXLA() bool {
	r := q.report
	unattributed := r.Kind == logs.BFC && r.Op == "" && r.Shape == nil && !r.Copying
	// The driver's pool never names an op, so there the request is one array only if the log is TensorFlow's.
	mayBeBlock := r.Allocator == logs.Async && !q.setting.TensorFlow
	return r.Kind == logs.XLAGPU || unattributed && (r.Nameless || r.Has(logs.Reached) || q.setting.JAX || mayBeBlock)
}

// xlaRun explains XLA's failure to allocate on a GPU.
func (q *inquiry) xlaRun() {
	total := q.figure(logs.Total)
	switch {
	case q.Space == logs.Host && !strings.Contains(strings.ToLower(q.report.Allocator), "cpu"):
		q.pinned()
		return
	case q.report.Tuning:
		q.autotuner()
		return
	case total == 0:
		q.allocator()
		return
	}
	q.Used = cmp.Or(q.Used, total)
	q.Summary = fmt.Sprintf("The program needs %s, and failed to allocate %s of it.",
		bytes(total), bytes(cmp.Or(q.Requested, total)))
	if near(q.Requested, q.figure(logs.Temporaries), 0.01) {
		q.Note("The request is not one tensor: it is the block that holds all the temporaries.")
	}
	if least, _ := gpuRange(); total < cmp.Or(q.Limit, least/2)/2 {
		q.list()
		q.resident("The program is small beside the memory, so that is held outside it, " +
			"by live arrays or by another process. Shrinking the program's arguments cannot help much.")
		return
	}
	q.program()
	if q.Limit > total {
		q.Cause = Unknown
		q.Note("The program alone fits in %s, so the rest was held outside it, or was in pieces.", bytes(q.Limit))
	}
	q.suggestFraction()
}

// xlaRequest explains a request of XLA's that comes with no account of the program.
func (q *inquiry) xlaRequest() {
	r, reached := q.report, q.figure(logs.Reached)
	if q.Limit > 0 && q.Requested > q.Limit {
		q.Note("The request alone is %.1f times the limit of %s.",
			float64(q.Requested)/float64(q.Limit), bytes(q.Limit))
	}
	free := int64(-1) // in hundredths of the pool
	if r.Map != nil {
		free = r.Map.FreePercent
		q.Note("The allocator's map shows %d%% of its pool free.", free)
	} else if q.Used > 0 && q.Limit > 0 {
		free = int64(100 * max(1-float64(q.Used)/float64(q.Limit), 0))
	}
	const nearlyFull, mostlyFree = 15, 60
	least, _ := gpuRange()
	fits := q.Limit > 0 && q.Limit/100*free >= q.Requested
	large := q.tooLarge() && !fits || q.Limit == 0 && free >= mostlyFree
	switch {
	case free >= mostlyFree && q.Requested <= q.setting.Refused/100*free:
		q.smallPool()
		return
	case reached > 0 && near(q.Requested, reached, 0.5):
		q.Cause = Temporaries
		q.Note("The request is about what the compiler expected the program to need, " +
			"so it is the block that holds all the temporaries, and not one array.")
		q.shrinkTemporaries(q.Requested)
		q.closeGap()
	case large && isOneOp(r.Module):
		q.oneTensor("the result of one op outside any jit", nil, q.Requested)
		return
	case large:
		q.Cause = OneRequest
		q.Note("The request is too large by itself. " +
			"It is the block that holds all of a program's temporaries, or else one argument or result.")
		q.shrinkTemporaries(q.Requested)
	case fits && free > nearlyFull:
		q.fragmented(q.Limit / 100 * free)
		q.Note("That is so if the pool has its usual size. It is smaller if another process holds part of the card.")
		q.suggestOrder()
		return
	case free >= 0 && free <= nearlyFull:
		q.resident("Arrays that were already live, such as weights and optimizer state, fill the pool. " +
			"This request is only the last straw.")
		return
	case q.Requested < cmp.Or(q.Limit, least)/10 && !r.Has(logs.Reached):
		q.resident("The request is small beside the memory, so that was already full: of live arrays, " +
			"such as weights and optimizer state, or of another process's.")
		return
	default:
		q.Note("The request may be one array, or the block that holds all of a program's temporaries. " +
			"The log does not say what else was in memory.")
		if q.Limit == 0 {
			q.Note("The log does not give the limit. Name it with --device or --memory.")
		}
		q.Suggest(0, "Lower the batch, or shard the program over more devices.")
	}
	q.noteRemat()
	q.suggestFraction()
	q.suggestGraph()
}

// isOneOp reports whether a program is one that JAX makes to run a single op, of those that make large arrays.
func isOneOp(module string) bool {
	return slices.Contains([]string{
		"add", "broadcast_in_dim", "concatenate", "convert_element_type", "dot_general", "einsum", "gather", "iota",
		"matmul", "multiply", "normal", "reshape", "subtract", "transpose", "true_divide", "uniform", "where",
	}, strings.TrimLeft(strings.TrimPrefix(module, "jit"), "_"))
}

// resident explains a memory that was full before the program asked for any.
func (q *inquiry) resident(evidence string) {
	q.Cause = Resident
	q.Note("%s", evidence)
	if q.setting.Server == "" {
		q.Suggest(0, "Hold less between steps: delete old copies and kept results, "+
			"and shard the weights and optimizer state or store them in fewer bits.")
	}
	q.suggestFraction()
	q.suggestCensus()
	q.Suggest(0, "Check with %s that no other process holds the card.", q.smi())
}

func (q *inquiry) autotuner() {
	r := q.report
	q.Summary = fmt.Sprintf("The program did not compile: the autotuner failed to allocate %s.", bytes(q.Requested))
	q.Note("The autotuner runs one op at a time, on buffers of its own, beside all the arrays that are live.")
	q.Note("The op is %s, and its result is %s.", r.Op, cmp.Or(shapeText(r.Shape), "not shown"))
	if q.tooLarge() {
		q.Cause = OneTensor
	}
	q.Suggest(q.Requested, "Shrink that op's arrays: lower the batch, or compute it a slice at a time.")
	q.Suggest(0, "Free live arrays before compiling, or compile first with jax.jit(step).lower(*shapes).compile().")
	q.Suggest(0, "Try XLA_FLAGS=--xla_gpu_autotune_level=0. The program may be slower, "+
		"and still needs room for the op.")
	q.suggestFraction()
}

func (q *inquiry) baseLimit() {
	q.Cause = Arguments
	q.Summary = fmt.Sprintf("The program's arguments and results alone take %s, and the compiler's limit is %s.",
		bytes(q.Used), bytes(q.Limit))
	if q.excess() > q.Limit/4 { // the limit is three quarters of the card or more, by default
		q.Note("The compiler goes on, but the program cannot run in that memory. Recomputing does not help.")
	} else {
		q.Note("The compiler goes on, but that leaves nothing for temporaries. Recomputing does not help.")
	}
	n := q.divisor(q.Used)
	q.Suggest(q.Used-q.Used/n, "Shrink the arguments and results, or shard them over at least %d times the devices. "+
		"Check that none is replicated by mistake.", n)
	if q.Used/2 <= q.Limit {
		q.Suggest(q.Used/2, donate)
	}
	q.closeGap()
	q.suggestFraction()
	q.suggestGraph()
}
