package models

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

// channelsLast returns the descriptor that activations have between layers.
func channelsLast(t dnn.DataType, dims []int) dnn.Desc {
	return dnn.Layout(t, "a"+"cde"[:len(dims)-2]+"b", dims...)
}

func relu() convolution.PostOps { return convolution.PostOps{}.Eltwise(eltwise.Relu(0)) }

// conv runs a convolution. args.Weights are plain f32, and are packed here. With
// args.WeightsScales they become s8, and with args.DstScales dst is u8.
func (n *net) conv(args convolution.Args, attrs convolution.Attrs, postOps convolution.PostOps) dnn.AnyTensor {
	n.Helper()
	config := convolution.Config{
		Src:     args.Src.Desc(),
		Weights: dnn.AnyLayout(typeFor(args.WeightsScales, dnn.S8), args.Weights.Desc().Dims()...),
		Attrs:   attrs,
	}
	dims, err := convolution.DstDims(config)
	n.check(err)
	if args.Bias != nil {
		config.Bias = args.Bias.Desc()
	}
	config.Dst = channelsLast(typeFor(args.DstScales, dnn.U8), dims)
	config.Scales = convolution.Scales{Src: quantOf(args.SrcScales), Weights: quantOf(args.WeightsScales), Dst: quantOf(args.DstScales)}
	config.PostOps = postOps
	p, err := convolution.New(n.eng, config)
	n.check(err)
	args.Weights, args.Dst = n.reorder(args.Weights, p.WeightsDesc(), args.WeightsScales), n.alloc(config.Dst)
	n.check(p.Run(n.s, args))
	return args.Dst
}

// typeFor returns the type of a tensor that has these scales.
func typeFor(scales dnn.AnyTensor, quantized dnn.DataType) dnn.DataType {
	if scales == nil {
		return dnn.F32
	}
	return quantized
}

// convArgs returns the arguments of the convolution layer of that name.
func (n *net) convArgs(x dnn.AnyTensor, name string) convolution.Args {
	return convolution.Args{Src: x, Weights: n.weight(name + ".weight"), Bias: n.weight(name + ".bias")}
}

// fc runs the layer "fc" on all but the first dim of x. With scales, the weights
// become s8.
func (n *net) fc(x, srcScales, weightsScales dnn.AnyTensor) dnn.AnyTensor {
	n.Helper()
	bias, dims := n.weight("fc.bias"), x.Desc().Dims()
	outputs := bias.Desc().Dims()[0]
	weightsDims := append([]int{outputs}, dims[1:]...)
	p, err := innerproduct.New(n.eng, innerproduct.Config{
		Src:     x.Desc(),
		Weights: dnn.AnyLayout(typeFor(weightsScales, dnn.S8), weightsDims...),
		Bias:    bias.Desc(),
		Dst:     dnn.Dense(dnn.F32, dims[0], outputs),
		Scales:  innerproduct.Scales{Src: quantOf(srcScales), Weights: quantOf(weightsScales)},
	})
	n.check(err)
	weights, y := n.reorder(n.weight("fc.weight", weightsDims...), p.WeightsDesc(), weightsScales), n.alloc(p.DstDesc())
	n.check(p.Run(n.s, innerproduct.Args{
		Src: x, Weights: weights, Bias: bias, Dst: y, SrcScales: srcScales, WeightsScales: weightsScales,
	}))
	return y
}

// maxPool takes the maximum of square windows that do not overlap.
func (n *net) maxPool(x dnn.AnyTensor, size int) dnn.AnyTensor {
	n.Helper()
	window := []int{size, size}
	return n.must(pooling.Do(n.s, x, pooling.Attrs{Alg: pooling.AlgMax, Kernel: window, Strides: window}))
}

// reduceSpace reduces each channel to one value.
func (n *net) reduceSpace(x dnn.AnyTensor, alg reduction.Alg) dnn.AnyTensor {
	n.Helper()
	dims := x.Desc().Dims()
	dims = slices.Concat(dims[:2], slices.Repeat([]int{1}, len(dims)-2))
	return n.must(reduction.Do(n.s, x, dims, reduction.Attrs{Alg: alg}))
}

func (n *net) softmax(logits dnn.AnyTensor) dnn.AnyTensor {
	n.Helper()
	return n.must(softmax.Do(n.s, logits, softmax.Attrs{Alg: softmax.AlgSoftmax, Axis: -1}))
}
