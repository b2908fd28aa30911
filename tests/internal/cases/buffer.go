package cases

import (
	"fmt"
	"maps"
	"slices"
)

// A Role says what a buffer is to the primitive.
type Role int

// The roles.
const (
	Data       Role = iota // an argument
	Scales                 // an argument's scales
	ZeroPoints             // an argument's zero-points
	Operand                // the tensor of a post-op
)

// An ID names one of a case's buffers.
type ID struct {
	Role   Role
	Arg    string // for every role but Operand
	PostOp int    // for Operand: the place in the chain
}

// String returns a name for messages.
func (id ID) String() string {
	switch id.Role {
	case Scales:
		return "scales of " + id.Arg
	case ZeroPoints:
		return "zero-points of " + id.Arg
	case Operand:
		return fmt.Sprintf("operand of post-op %d", id.PostOp)
	}
	return id.Arg
}

// A Buffer is a tensor that a run of the case needs.
type Buffer struct {
	ID
	Tensor
}

// Buffers lists every buffer of a valid case: each argument with its scales and
// zero-points, by name, and then the post-ops' operands in chain order.
func (c *Case) Buffers() []Buffer {
	var all []Buffer
	for _, name := range slices.Sorted(maps.Keys(c.Args)) {
		t := c.Args[name]
		all = append(all, Buffer{ID{Role: Data, Arg: name}, t})
		if q, ok := c.Scales[name]; ok {
			all = append(all, Buffer{ID{Role: Scales, Arg: name}, q.values(t.Dims)})
		}
		if q, ok := c.ZeroPoints[name]; ok {
			all = append(all, Buffer{ID{Role: ZeroPoints, Arg: name}, q.values(t.Dims)})
		}
	}
	for i, op := range c.PostOps {
		if t := op.Operand(); t != nil {
			all = append(all, Buffer{ID{Role: Operand, PostOp: i}, *t})
		}
	}
	return all
}

// values describes the list of values that q needs for an argument of these
// dims.
func (q Quant) values(dims Sizes) Tensor {
	count := 1
	for d, n := range dims {
		if q.Mask>>d&1 == 0 {
			continue
		}
		if g := d - (len(dims) - len(q.Groups)); g >= 0 && q.Groups[g] > 0 {
			n /= q.Groups[g]
		}
		count *= n
	}
	return Tensor{Type: q.Type, Dims: Sizes{count}, Layout: "a", Data: q.Data}
}
