package ir

import (
	"math"
	"strconv"
	"strings"

	"github.com/memplan/memplan/graph"
)

// Elided is the literal of a constant whose value is not known.
const Elided = "{...}"

// Splat gives the one value that fills an array, if it is a known constant or a broadcast of one.
func Splat(in *graph.Instr) (value float64, ok bool) {
	for keepsValues(in) {
		in = in.Operands[0]
	}
	if in.Op != graph.OpConstant || in.Shape.Elements() != 1 {
		return 0, false
	}
	switch text := strings.Trim(in.Attrs.Literal, "{} "); text {
	case "true":
		return 1, true
	case "false":
		return 0, true
	case "...":
		return 0, false
	default:
		value, err := strconv.ParseFloat(text, 64)
		return value, err == nil
	}
}

// keepsValues reports whether an op only repeats or rearranges the elements of its operand.
func keepsValues(in *graph.Instr) bool {
	if in.Op == graph.OpBitcast {
		return in.Shape.Type == in.Operands[0].Shape.Type
	}
	return in.Op == graph.OpBroadcast || in.Op == graph.OpReshape
}

// IsSplat reports whether every element of an array is known to be value.
func IsSplat(in *graph.Instr, value float64) bool {
	got, ok := Splat(in)
	return ok && got == value
}

// Literal spells a scalar as HLO does.
func Literal(t graph.Type, value float64) string {
	switch {
	case t == graph.Pred:
		return strconv.FormatBool(value != 0)
	case math.IsInf(value, 0) || math.IsNaN(value):
		return strings.TrimPrefix(strings.ToLower(strconv.FormatFloat(value, 'g', -1, 64)), "+")
	case t == graph.F64:
		return strconv.FormatFloat(value, 'g', -1, 64)
	case t.IsFloat():
		return strconv.FormatFloat(value, 'g', 9, 64)
	case t == graph.C64 || t == graph.C128:
		return "(" + Literal(graph.F64, value) + ", 0)"
	}
	return strconv.FormatInt(int64(value), 10)
}

// Fill adds an array of the given type and dimensions, filled with one value.
func (b *Builder) Fill(like *graph.Shape, value float64) *graph.Instr {
	return b.Broadcast(b.Scalar(like.Type, Literal(like.Type, value)), like.Dims)
}

// IsScalarBroadcast reports whether in repeats one scalar.
func IsScalarBroadcast(in *graph.Instr) bool {
	return in.Op == graph.OpBroadcast && in.Operands[0].Shape.Rank() == 0
}

// ReducerOp gives the op of a reducer that only applies an elementwise one to its two parameters, or else OpOpaque.
func ReducerOp(c *graph.Computation) graph.Op {
	if len(c.Params) != 2 || len(c.Instrs) != 3 || len(c.Root.Operands) != 2 || !c.Root.Op.IsElementwise() {
		return graph.OpOpaque
	}
	return c.Root.Op
}
