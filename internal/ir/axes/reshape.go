package axes

import "github.com/memplan/memplan/internal/base/arith"

// Reshape splits both shapes into their common factors, major first. Where the two stop agreeing, as in
// [6,4] -> [4,6], each side gets factors of its own until they agree again.
func Reshape(b *builder) bool {
	if b.in.Shape.Elements() == 0 {
		return b.reshapeEmpty()
	}
	sides := [2]cursor{{dims: b.shape(0).Dims, d: -1, left: 1}, {dims: b.shape(1).Dims, d: -1, left: 1}}
	from, to := &sides[0], &sides[1]
	for {
		if from.atOne() && to.atOne() {
			from.d, to.d = from.d+1, to.d+1
			b.join(Free, place{0, from.d}, place{1, to.d})
			continue
		}
		if !from.advance() || !to.advance() {
			return true
		}
		if common := arith.GCD(from.left, to.left); common > 1 {
			f := b.factor(common, Free)
			for t := range sides {
				b.put(f, t, sides[t].d)
				sides[t].left /= common
			}
			if from.left == 1 || to.left == 1 {
				continue
			}
		}
		for taken := [2]int64{1, 1}; taken[0] == 1 || taken[0] != taken[1]; {
			t := 0
			if taken[1] < taken[0] {
				t = 1
			}
			side := &sides[t]
			side.advance()
			b.put(b.factor(side.left, Whole), t, side.d)
			taken[t], side.left = taken[t]*side.left, 1
		}
	}
}

// reshapeEmpty keeps the leading dimensions that stay as they are, as vmap's does. Nothing ties the rest.
func (b *builder) reshapeEmpty() bool {
	from, to := b.shape(0).Dims, b.shape(1).Dims
	for d := 0; d < min(len(from), len(to)) && from[d] == to[d] && from[d] > 0; d++ {
		b.join(Free, place{0, d}, place{1, d})
	}
	b.wholeRest(0)
	b.wholeRest(1)
	return true
}

// cursor walks a shape: left is what remains of dimension d.
type cursor struct {
	dims []int64
	d    int
	left int64
}

func (c *cursor) atOne() bool { return c.left == 1 && c.d+1 < len(c.dims) && c.dims[c.d+1] == 1 }

func (c *cursor) advance() bool {
	for c.left == 1 && c.d+1 < len(c.dims) {
		c.d++
		c.left = c.dims[c.d]
	}
	return c.left > 1
}
