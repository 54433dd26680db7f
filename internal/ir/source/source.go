// Package source finds the line and the layer that made an op, in what a framework records of it.
//
// A stack runs from the user's script, through the model, down into the framework. The model may be installed too, as
// MaxText is, so what is skipped is not installed code but the packages that only carry a call. An op's name mixes
// the layers that someone named with the transformations that JAX applied, and only the first mean anything to them.
package source

import (
	"cmp"
	"iter"
	"slices"
	"strconv"
	"strings"

	"github.com/memplan/memplan/graph"
)

// carriers are the packages that trace, transform or wrap a call, or supply stock layers and optimizers. A line of
// theirs is the same for every model.
var carriers = strings.Fields(`
	jax jaxlib jax_plugins flax equinox haiku keras tf_keras keras_core tensorflow sonnet torch torch_xla torchax
	optax chex qwix aqt tokamax transformer_engine einops einshape opt_einsum numpy jaxtyping beartype typeguard
	wrapt absl gin hydra fire click typer tyro pytest _pytest pluggy IPython ipykernel memplan`)

// checkouts are parts of the paths of frameworks that run from their source.
var checkouts = []string{
	"/jax/_src/", "/jax/experimental/", "/flax/linen/", "/flax/core/", "/flax/nnx/", "/tensorflow/python/",
}

// Brief names an installed file from its package on. Any other stays as it is.
func Brief(file string) string {
	for _, folder := range []string{"/site-packages/", "/dist-packages/"} {
		if i := strings.LastIndex(file, folder); i >= 0 {
			return file[i+len(folder):]
		}
	}
	return file
}

// classify says whether a file is installed, and whether it only carries a call.
func classify(file string) (installed, carrier bool) {
	file = "/" + strings.ReplaceAll(file, `\`, "/")
	if rest := Brief(file); rest != file {
		name, _, _ := strings.Cut(rest, "/")
		return true, slices.Contains(carriers, strings.TrimSuffix(name, ".py"))
	}
	isPython := strings.Contains(file, "/lib/python") || strings.Contains(file, "/<frozen ")
	carrier = isPython || slices.ContainsFunc(checkouts, func(part string) bool { return strings.Contains(file, part) })
	return carrier, carrier
}

// IsCarrier reports whether a file is part of a framework or of Python, and so of no model.
func IsCarrier(file string) bool {
	_, carrier := classify(file)
	return carrier
}

// framesOf yields an op's frames, innermost first, and then those of the calls that it was inlined from.
func framesOf(o *graph.Origin) iter.Seq[*graph.Frame] {
	return func(yield func(*graph.Frame) bool) {
		for ; o != nil; o = o.Caller {
			for frame := o.Frame; frame != nil; frame = frame.Parent {
				if frame.File != "" && !yield(frame) {
					return
				}
			}
		}
	}
}

// Line is the innermost frame of the model, as file:line. Failing that it is the innermost of any, or "".
func Line(o *graph.Origin) string {
	var innermost *graph.Frame
	for frame := range framesOf(o) {
		if !IsCarrier(frame.File) {
			return spell(frame)
		}
		innermost = cmp.Or(innermost, frame)
	}
	return spell(innermost)
}

// UserLine is the innermost frame that is not installed, if the model's line is. Otherwise it is "".
func UserLine(o *graph.Origin) string {
	inModel := false
	for frame := range framesOf(o) {
		switch installed, carrier := classify(frame.File); {
		case !installed && inModel:
			return spell(frame)
		case !installed:
			return ""
		case !carrier:
			inModel = true
		}
	}
	return ""
}

// ModelFrames lists the frames of the model and of the user's own code, innermost first.
func ModelFrames(o *graph.Origin) (frames []*graph.Frame) {
	for frame := range framesOf(o) {
		if !IsCarrier(frame.File) {
			frames = append(frames, frame)
		}
	}
	return frames
}

func spell(frame *graph.Frame) string {
	if frame == nil {
		return ""
	}
	return frame.File + ":" + strconv.Itoa(frame.Line)
}

// plumbing are the parts of a name that control flow and checkpoints add.
var plumbing = []string{
	"", "while", "body", "cond", "scan", "checkpoint", "remat", "remat2", "rematted_computation",
	"closed_call", "core_call", "pjit", "shard_map", "custom_jvp_call", "custom_vjp_call",
	"gradient_tape", "PartitionedCall", "StatefulPartitionedCall",
}

// Scope is the layer in an op's name: jit(step)/transpose(jvp(Encoder))/layer_3/dot_general gives Encoder/layer_3.
func Scope(o *graph.Origin) string {
	parts := split(o.Path())
	return strings.Join(layers(nil, parts[:len(parts)-1]), "/")
}

// Op is the last part of an op's name, which is the framework's word for it, such as dot_general.
func Op(o *graph.Origin) string {
	parts := split(o.Path())
	name, _, _ := strings.Cut(parts[len(parts)-1], "[")
	return name
}

// layers appends the parts that name layers. A transformation wraps the layer to which it was applied,
// but jit wraps the name of a function.
func layers(list, parts []string) []string {
	for _, part := range parts {
		wrapper, inner, wrapped := strings.Cut(part, "(")
		switch {
		case slices.Contains(plumbing, part), strings.HasPrefix(part, "branch_") && strings.HasSuffix(part, "_fun"):
		case !wrapped && strings.Contains(part, "->"): // einsum names a scope after its formula
		case !wrapped || !strings.HasSuffix(inner, ")"):
			list = append(list, part)
		case wrapper != "jit" && wrapper != "pjit" && wrapper != "pmap" && strings.Count(inner, "(") < maxDepth:
			inside := layers(nil, split(inner[:len(inner)-1]))
			if len(inside) > 0 && len(inside) <= len(list) && slices.Equal(list[:len(inside)], inside) {
				list = list[:0] // the backward pass of a checkpoint starts again from the outermost layer
			}
			list = append(list, inside...)
		}
	}
	return list
}

// maxDepth bounds the nesting of transformations, and so the recursion.
const maxDepth = 64

// split cuts a name at the slashes outside brackets. Of names that XLA has joined with semicolons, it takes the first.
func split(name string) []string {
	var parts []string
	start, depth := 0, 0
	for i := range len(name) {
		switch c := name[i]; {
		case c == '(' || c == '[':
			depth++
		case c == ')' || c == ']':
			depth--
		case c == '/' && depth <= 0:
			parts, start = append(parts, name[start:i]), i+1
		case c == ';' && depth <= 0:
			return append(parts, name[start:i])
		}
	}
	return append(parts, name[start:])
}
