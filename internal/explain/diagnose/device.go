package diagnose

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/memplan/memplan/internal/device"
	"github.com/memplan/memplan/internal/explain/logs"
	"github.com/memplan/memplan/planner"
)

// findDevice takes the device from the user, or else from the limit, and returns what there is to say of that.
// The user's limit stands in only for one that the log lacks.
func (q *inquiry) findDevice() string {
	given := q.options.Device
	if q.Space == logs.Host && q.Limit == 0 && (given == nil || given.Kind == "CPU") {
		q.Limit = q.options.Memory
	}
	if q.Space != logs.HBM {
		return ""
	}
	var names []string
	for _, d := range device.Known() {
		if given != nil && d.Name == given.Name && q.Limit == 0 && q.options.Memory == 0 {
			q.Limit = q.limitOn(d)
		}
		if q.report.Has(logs.Limit) && q.couldBe(d) {
			names = append(names, d.Name)
		}
	}
	if q.Limit == 0 {
		q.Limit = q.options.Memory
	}
	if given != nil {
		q.Device, q.devices, q.Limit = given.Name, []planner.Device{*given}, cmp.Or(q.Limit, given.Capacity)
		if len(names) > 0 && !slices.Contains(names, given.Name) {
			return fmt.Sprintf("The log's limit matches %s, not %s.", strings.Join(names, " or "), given.Name)
		}
		return ""
	}
	q.devices = planner.Devices()
	if len(names) == 0 {
		return ""
	}
	q.devices = slices.DeleteFunc(q.devices, func(d planner.Device) bool { return !slices.Contains(names, d.Name) })
	if len(names) == 1 {
		q.Device = names[0]
	}
	return fmt.Sprintf("Of the known devices, the limit matches %s.", strings.Join(names, " or "))
}

// limitOn is what the framework that wrote the report gets of a device.
func (q *inquiry) limitOn(d *device.Device) int64 {
	switch q.report.Kind {
	case logs.PyTorch, logs.MPS, logs.CuPy, logs.ServerStart, logs.KVCache, logs.Startup, logs.Backoff, logs.Library, logs.Driver:
		return d.Memory
	}
	switch {
	case q.report.Allocator == logs.Async:
		return d.Memory
	case q.report.Kind == logs.BFC && !q.fromXLA():
		return cmp.Or(d.ExecutorUsable, d.Usable)
	}
	return d.Usable
}

func (q *inquiry) couldBe(d *device.Device) bool {
	// A TPU's limit is printed to four digits. A GPU's moves with its driver, and TensorFlow's with CUDA's context too.
	const printed, driver, context = 0.002, 0.015, 0.01
	limit, kind := q.figure(logs.Limit), q.report.Kind
	// Apple's limit is a share of the host's memory, and the base limit is the compiler's own.
	if maker := q.setting.Maker; kind == logs.MPS || kind == logs.BaseLimit || maker != "" && maker != d.Maker {
		return false
	}
	if kind == logs.BFC {
		return d.Kind == "GPU" && near(limit, q.limitOn(d), driver+context)
	}
	if kind != logs.TPUCompile && kind != logs.TPURun && kind != logs.Compiled {
		return d.Kind == "GPU" && near(limit, q.limitOn(d), driver)
	}
	// Older compilers print the whole memory, and count the reserve as used.
	reserveAgrees := !q.report.Has(logs.Reserved) || near(limit-q.figure(logs.Reserved), d.Usable, printed)
	whole := near(limit, d.Memory, printed) && reserveAgrees
	return d.Kind == "TPU" && (whole || near(limit, d.Usable, printed))
}

// gpuRange is the memory of the smallest and of the largest known GPU.
func gpuRange() (least, most int64) {
	var sizes []int64
	for _, d := range planner.Devices() {
		if d.Kind == "GPU" {
			sizes = append(sizes, d.Memory)
		}
	}
	return slices.Min(sizes), slices.Max(sizes)
}
