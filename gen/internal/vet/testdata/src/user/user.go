package user

import (
	"lookalike"
	"op"
)

type alias = op.Args

func direct(p *op.Primitive, x *int) {
	op.New(op.Config{Src0: 1, Dst: 1})
	op.New(op.Config{Src0: 1, Bias: 1}) // want `op.Config lacks the required argument Dst$`
	op.New(op.Config{})                 // want `op.Config lacks the required arguments Src0, Dst$`
	p.Run(op.Args{Src0: x, Dst: x})
	p.Run((alias{Dst: x}))            // want `op.Args lacks the required argument Src0$`
	p.Run(op.Args{Src0: nil, Dst: x}) // want `argument Src0$`
	_ = lookalike.Args{Dst: 1}
}

func inference() {
	op.DstDims(op.Config{Src0: 1})
	op.DstDims(op.Config{Bias: 1}) // want `argument Src0$`

	only := op.Config{Src0: 1}
	op.DstDims(only)

	completed := op.Config{Src0: 1}
	completed.Dst = op.DstDims(completed)
	op.New(completed)

	forgotten := op.Config{Src0: 1} // want `argument Dst$`
	op.DstDims(forgotten)
	op.New(forgotten)
}

func oneCall(x *int) {
	op.DoWith(op.Config{}, op.Args{Src0: x})
	op.DoWith(op.Config{Dst: 1}, op.Args{Dst: x}) // want `op.Args lacks the required argument Src0$`
}

func variables(p *op.Primitive, x *int) {
	var unset = op.Args{Src0: x} // want `argument Dst$`
	unset.Bias = x
	p.Run(unset)

	base := op.Args{Src0: x}
	copied := base
	copied.Dst = x
	p.Run(copied)

	pointer := &op.Args{Src0: x}
	fill(pointer, x)
	p.Run(*pointer)

	placeholder := op.Args{}
	placeholder = op.Args{Src0: x, Dst: x}
	p.Run(placeholder)
}

func fill(args *op.Args, x *int) { args.Dst = x }

type layer struct{ args op.Args }

// Something in this package sets a Dst, but nothing sets a Src0.
func escapes(x *int) ([]*op.Args, layer, op.Args) {
	return []*op.Args{
		{Src0: x},
		{Dst: x}, // want `argument Src0$`
	}, layer{op.Args{Src0: x}}, op.Args{}
}
