// Package stored gives DoWith only literals, so what escapes here cannot reach it.
package stored

import "op"

type layer struct {
	cfg  op.Config
	args op.Args
}

func build(x *int) []layer {
	op.DoWith(op.Config{}, op.Args{Src0: x})
	return []layer{
		{cfg: op.Config{Src0: 1}},
		{cfg: op.Config{Dst: 1}}, // want `op.Config lacks the required argument Src0$`
		{args: op.Args{Src0: x}}, // want `op.Args lacks the required argument Dst$`
	}
}
