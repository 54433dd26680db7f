package fuse

import (
	"slices"

	"github.com/memplan/memplan/graph"
)

// This file counts the work of one op, as xla/service/gpu/model/gpu_hlo_cost_analysis.cc does.

// cycles are an op's cost for one element of up to 32 bits and of 64 bits, as XLA measured them on an H100
// (hlo_op_profiles_data.h). Other cards differ too little to change what is fused.
var cycles = [256][2]float64{
	graph.OpAdd: {7, 15}, graph.OpSubtract: {7, 15}, graph.OpMultiply: {3, 15}, graph.OpDivide: {19, 526},
	graph.OpCbrt: {178, 586}, graph.OpCos: {978, 558}, graph.OpSin: {958, 554}, graph.OpTanh: {467, 431},
	graph.OpExp2: {79, 376}, graph.OpLog2: {166, 815},
	graph.OpExp: {79, 376}, graph.OpExpm1: {190, 712}, graph.OpLog: {166, 815}, graph.OpLog1p: {229, 1259},
	graph.OpRsqrt: {75, 277}, graph.OpSqrt: {75, 332}, graph.OpAtan2: {431, 930}, graph.OpPower: {510, 2205},
}

var integerCycles = [256][2]float64{graph.OpDivide: {297, 685}, graph.OpMultiply: {3, 11}, graph.OpPower: {71, 253}}

func flopsPerElement(in *graph.Instr) float64 {
	if !in.Op.IsElementwise() || in.Op == graph.OpCopy {
		return 0
	}
	const usual = 3
	switch in.Shape.Type {
	case graph.F16, graph.F32:
		return max(usual, cycles[in.Op][0])
	case graph.F64:
		return max(usual, cycles[in.Op][1])
	case graph.S32, graph.U32:
		return max(usual, integerCycles[in.Op][0])
	case graph.S64, graph.U64:
		return max(usual, integerCycles[in.Op][1])
	}
	return usual
}

func flops(in *graph.Instr) float64 {
	elements, applied := float64(firstArray(in.Shape).Elements()), 0.0
	for _, callee := range in.Calls {
		for _, inner := range callee.Instrs {
			applied += flopsPerElement(inner)
		}
	}
	switch in.Op {
	case graph.OpReduce:
		return applied * (float64(in.Operands[0].Shape.Elements()) - elements)
	case graph.OpReduceWindow:
		return applied * (windowSize(in) - 1) * elements
	case graph.OpScatter:
		return applied * float64(updates(in).Elements())
	case graph.OpMap:
		return applied * elements
	case graph.OpConcatenate:
		// Threads of one warp take different branches unless the first part ends on a warp's edge.
		dim, order := in.Attrs.Dims[0], in.Shape.Order()
		if dim != order[len(order)-1] && in.Operands[0].Shape.Dims[dim]%32 != 0 {
			return 400 * elements
		}
		return 6 * elements
	}
	return flopsPerElement(in) * elements
}

func bytesWritten(in *graph.Instr) float64 {
	switch in.Op {
	case graph.OpBitcast, graph.OpConstant:
		return 0
	case graph.OpDynamicUpdateSlice, graph.OpScatter:
		return float64(arrayBytes(updates(in)))
	}
	return float64(arrayBytes(in.Shape))
}

var firstOperandPass = []pass{{1, 1, 1}}

// operandUse says how a lone op uses one of its operands.
func operandUse(in *graph.Instr, i int) use {
	size := float64(arrayBytes(in.Operands[i].Shape))
	u := use{passes: outputPass, times: 1, copies: 1, bytes: size, paths: byIntermediates}
	if len(in.Operands) == 1 {
		u.paths |= byUnary
	}
	switch {
	case isElementwise(in):
		return u
	case in.Op == graph.OpBitcast:
		if u.bytes, u.paths = 0, u.paths|byViews; samePhysicalDims(in.Shape, in.Operands[0].Shape) {
			return u
		}
	default:
		u.times, u.paths = timesRead(in, i), pastObstacle|pastMove
		if u.bytes = size * u.times; in.Op != graph.OpReduce {
			u.paths |= pastShuffle
		}
	}
	if in.Op == graph.OpDynamicUpdateSlice && i == 0 {
		u.bytes, u.paths = 0, pastObstacle|overwritten
	} else if in.Op == graph.OpDynamicUpdateSlice {
		u.paths = pastObstacle
	} else if in.Op == graph.OpScatter && i < len(in.Operands)/2 {
		u.bytes, u.paths = bytesWritten(in), pastObstacle|overwritten
	}
	if u.passes = firstOperandPass; i > 0 || u.times != 1 {
		u.passes = []pass{{1 + i, u.times, 1}}
	}
	return u
}

// timesRead is how often an op reads each element of an operand, on average.
func timesRead(in *graph.Instr, i int) float64 {
	ratio := float64(firstArray(in.Shape).Elements()) / float64(max(1, in.Operands[i].Shape.Elements()))
	switch {
	case in.Op == graph.OpReduce && i >= len(in.Operands)/2:
		return ratio
	case i > 0:
		return 1
	}
	switch in.Op {
	case graph.OpBroadcast, graph.OpSlice, graph.OpDynamicSlice, graph.OpGather:
		return ratio
	case graph.OpReduceWindow:
		if !isRowWindow(in) { // which holds its row on the chip
			return ratio * windowSize(in)
		}
	case graph.OpDynamicUpdateSlice:
		return 1 - float64(updates(in).Elements())/float64(max(1, in.Shape.Elements()))
	}
	return 1
}

func windowSize(in *graph.Instr) float64 {
	size := 1.0
	for _, w := range in.Attrs.Window {
		size *= float64(w.Size)
	}
	return size
}

// updates is the shape of what a scatter or a dynamic-update-slice writes.
func updates(in *graph.Instr) *graph.Shape {
	if in.Op == graph.OpScatter {
		return in.Operands[len(in.Operands)-1].Shape
	}
	return in.Operands[1].Shape
}

func samePhysicalDims(a, b *graph.Shape) bool {
	return slices.EqualFunc(a.Order(), b.Order(), func(i, j int) bool { return a.Dims[i] == b.Dims[j] })
}

func firstArray(s *graph.Shape) *graph.Shape {
	for len(s.Elems) > 0 {
		s = s.Elems[0]
	}
	return s
}

func arrayBytes(s *graph.Shape) int64 {
	bytes := (s.Elements()*int64(s.Type.Bits()) + 7) / 8
	for _, member := range s.Elems {
		bytes += arrayBytes(member)
	}
	return bytes
}
