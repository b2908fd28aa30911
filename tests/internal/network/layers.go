package network

import (
	"slices"

	"github.com/dnngen/dnngen/generated/convolution"
	"github.com/dnngen/dnngen/generated/eltwise"
	"github.com/dnngen/dnngen/generated/innerproduct"
	"github.com/dnngen/dnngen/generated/pooling"
	"github.com/dnngen/dnngen/generated/reduction"
	"github.com/dnngen/dnngen/generated/softmax"
	"github.com/dnngen/dnngen/runtime/dnn"
)

func relu() convolution.PostOps { return convolution.PostOps{}.Eltwise(eltwise.Relu(0)) }

// conv adds a convolution. args.Weights are plain f32, and are packed here. With
// args.WeightsScales they become s8, and with args.DstScales dst is u8. args.Dst
// may be nil.
func (b *Builder) conv(args convolution.Args, attrs convolution.Attrs, postOps convolution.PostOps) dnn.AnyTensor {
	config := convolution.Config{
		Src:     args.Src.Desc(),
		Weights: dnn.AnyLayout(typeFor(args.WeightsScales, dnn.S8), args.Weights.Desc().Dims()...),
		Attrs:   attrs,
	}
	if args.Dst == nil {
		dims, err := convolution.DstDims(config)
		b.check(err)
		args.Dst = b.activation(typeFor(args.DstScales, dnn.U8), dims)
	}
	if args.Bias != nil {
		config.Bias = args.Bias.Desc()
	}
	config.Dst, config.PostOps = args.Dst.Desc(), postOps
	config.Scales = convolution.Scales{Src: quantOf(args.SrcScales), Weights: quantOf(args.WeightsScales), Dst: quantOf(args.DstScales)}
	p, err := convolution.New(b.Stream.Engine(), config)
	b.check(err)
	args.Weights = b.converted(args.Weights, p.WeightsDesc(), args.WeightsScales)
	return b.add(func() error { return p.Run(b.Stream, args) }, args.Src, args.Weights, args.Dst)
}

// typeFor returns the type of a tensor that has these scales.
func typeFor(scales dnn.AnyTensor, quantized dnn.DataType) dnn.DataType {
	if scales == nil {
		return dnn.F32
	}
	return quantized
}

// convArgs returns the arguments of the convolution layer of that name.
func (b *Builder) convArgs(x dnn.AnyTensor, name string) convolution.Args {
	return convolution.Args{Src: x, Weights: b.weight(name + ".weight"), Bias: b.weight(name + ".bias")}
}

// fc adds the layer "fc" on all but the first dim of x. With scales, the weights
// become s8.
func (b *Builder) fc(x, srcScales, weightsScales dnn.AnyTensor) dnn.AnyTensor {
	bias, dims := b.weight("fc.bias"), x.Desc().Dims()
	outputs := bias.Desc().Dim(0)
	weightsDims := append([]int{outputs}, dims[1:]...)
	p, err := innerproduct.New(b.Stream.Engine(), innerproduct.Config{
		Src:     x.Desc(),
		Weights: dnn.AnyLayout(typeFor(weightsScales, dnn.S8), weightsDims...),
		Bias:    bias.Desc(),
		Dst:     dnn.Dense(dnn.F32, dims[0], outputs),
		Scales:  innerproduct.Scales{Src: quantOf(srcScales), Weights: quantOf(weightsScales)},
	})
	b.check(err)
	args := innerproduct.Args{
		Src: x, Weights: b.converted(b.weight("fc.weight", weightsDims...), p.WeightsDesc(), weightsScales),
		Bias: bias, Dst: b.alloc(p.DstDesc()), SrcScales: srcScales, WeightsScales: weightsScales,
	}
	return b.add(func() error { return p.Run(b.Stream, args) }, x, args.Weights, args.Dst)
}

// maxPool takes the maximum of square windows that do not overlap, and releases x.
func (b *Builder) maxPool(x dnn.AnyTensor, size int) dnn.AnyTensor {
	window, src := []int{size, size}, x.Desc()
	y := b.activation(src.Type(), []int{src.Dim(0), src.Dim(1), src.Dim(2) / size, src.Dim(3) / size})
	p, err := pooling.New(b.Stream.Engine(), pooling.Config{
		Src: src, Dst: y.Desc(), Attrs: pooling.Attrs{Alg: pooling.AlgMax, Kernel: window, Strides: window},
	})
	b.check(err)
	b.release(x)
	return b.add(func() error { return p.Run(b.Stream, pooling.Args{Src: x, Dst: y}) }, x, y)
}

// reduceSpace reduces each channel to one value.
func (b *Builder) reduceSpace(x dnn.AnyTensor, alg reduction.Alg) dnn.AnyTensor {
	dims := x.Desc().Dims()
	y := b.alloc(dnn.Dense(dnn.F32, slices.Concat(dims[:2], slices.Repeat([]int{1}, len(dims)-2))...))
	p, err := reduction.New(b.Stream.Engine(), reduction.Config{Src: x.Desc(), Dst: y.Desc(), Attrs: reduction.Attrs{Alg: alg}})
	b.check(err)
	return b.add(func() error { return p.Run(b.Stream, reduction.Args{Src: x, Dst: y}) }, x, y)
}

func (b *Builder) softmax(x dnn.AnyTensor) dnn.AnyTensor {
	y := b.alloc(x.Desc())
	p, err := softmax.New(b.Stream.Engine(), softmax.Config{
		Src: x.Desc(), Dst: y.Desc(), Attrs: softmax.Attrs{Alg: softmax.AlgSoftmax, Axis: -1},
	})
	b.check(err)
	return b.add(func() error { return p.Run(b.Stream, softmax.Args{Src: x, Dst: y}) }, x, y)
}
