package network

// Each layer allocates its result, and adds its forward and backward steps. DoWith takes
// the descriptors from the tensors, and the engine keeps the primitives that it makes.

import (
	"github.com/dnngen/dnngen/generated/convolution"
	"github.com/dnngen/dnngen/generated/convolutionbackwarddata"
	"github.com/dnngen/dnngen/generated/convolutionbackwardweights"
	"github.com/dnngen/dnngen/generated/eltwise"
	"github.com/dnngen/dnngen/generated/eltwisebackward"
	"github.com/dnngen/dnngen/generated/innerproduct"
	"github.com/dnngen/dnngen/generated/innerproductbackwarddata"
	"github.com/dnngen/dnngen/generated/innerproductbackwardweights"
	"github.com/dnngen/dnngen/generated/pooling"
	"github.com/dnngen/dnngen/generated/poolingbackward"
	"github.com/dnngen/dnngen/generated/softmax"
	"github.com/dnngen/dnngen/generated/softmaxbackward"
	"github.com/dnngen/dnngen/runtime/dnn"
)

// bind returns a step that calls a generated package's DoWith.
func bind[Config, Args any](n *Network, do func(*dnn.Stream, Config, Args) (dnn.AnyTensor, error), cfg Config, args Args) func() error {
	return func() error {
		_, err := do(n.stream, cfg, args)
		return err
	}
}

// dims returns the dimensions of a batch of images.
func (x variable) dims() (batch, channels, height, width int) {
	d := x.value.Desc()
	return d.Dim(0), d.Dim(1), d.Dim(2), d.Dim(3)
}

// convolveAndRectify adds a 5×5 convolution that keeps the image's size, and a ReLU.
func (n *Network) convolveAndRectify(x variable, outputs int) variable {
	batch, channels, height, width := x.dims()
	y := n.variable(batch, outputs, height, width)
	weights, bias := n.weights(outputs, channels, 5, 5), n.parameter(outputs)
	padding := []int{2, 2}

	n.forward = append(n.forward, bind(n, convolution.DoWith,
		convolution.Config{
			Attrs:   convolution.Attrs{PaddingL: padding, PaddingR: padding},
			PostOps: convolution.PostOps{}.Eltwise(eltwise.Relu(0)),
		},
		convolution.Args{Src: x.value, Weights: weights.value, Bias: bias.value, Dst: y.value}))

	if x.gradient != nil {
		n.backward = append(n.backward, bind(n, convolutionbackwarddata.DoWith,
			convolutionbackwarddata.Config{Attrs: convolutionbackwarddata.Attrs{PaddingL: padding, PaddingR: padding}},
			convolutionbackwarddata.Args{DiffDst: y.gradient, Weights: weights.value, DiffSrc: x.gradient}))
	}
	n.backward = append(n.backward,
		bind(n, convolutionbackwardweights.DoWith,
			convolutionbackwardweights.Config{Attrs: convolutionbackwardweights.Attrs{PaddingL: padding, PaddingR: padding}},
			convolutionbackwardweights.Args{Src: x.value, DiffDst: y.gradient, DiffWeights: weights.gradient, DiffBias: bias.gradient}),
		// The fused ReLU's input is gone, but its result is positive in the same places.
		bind(n, eltwisebackward.DoWith,
			eltwisebackward.Config{Attrs: eltwisebackward.Attrs{Alg: eltwisebackward.AlgRelu}},
			eltwisebackward.Args{DiffDst: y.gradient, Src: y.value, DiffSrc: y.gradient}))
	return y
}

// maxPool halves the height and the width.
func (n *Network) maxPool(x variable) variable {
	batch, channels, height, width := x.dims()
	y, two := n.variable(batch, channels, height/2, width/2), []int{2, 2}

	n.forward = append(n.forward, bind(n, pooling.DoWith,
		pooling.Config{Attrs: pooling.Attrs{Alg: pooling.AlgMax, Kernel: two, Strides: two}},
		pooling.Args{Src: x.value, Dst: y.value}))

	n.backward = append(n.backward, bind(n, poolingbackward.DoWith,
		poolingbackward.Config{Attrs: poolingbackward.Attrs{Alg: poolingbackward.AlgMax, Kernel: two, Strides: two}},
		poolingbackward.Args{DiffDst: y.gradient, Src: x.value, DiffSrc: x.gradient}))
	return y
}

func (n *Network) fullyConnect(x variable, outputs int) variable {
	batch, channels, height, width := x.dims()
	y := n.variable(batch, outputs)
	weights, bias := n.weights(outputs, channels, height, width), n.parameter(outputs)

	n.forward = append(n.forward, bind(n, innerproduct.DoWith, innerproduct.Config{},
		innerproduct.Args{Src: x.value, Weights: weights.value, Bias: bias.value, Dst: y.value}))

	n.backward = append(n.backward,
		bind(n, innerproductbackwarddata.DoWith, innerproductbackwarddata.Config{},
			innerproductbackwarddata.Args{DiffDst: y.gradient, Weights: weights.value, DiffSrc: x.gradient}),
		bind(n, innerproductbackwardweights.DoWith, innerproductbackwardweights.Config{},
			innerproductbackwardweights.Args{Src: x.value, DiffDst: y.gradient, DiffWeights: weights.gradient, DiffBias: bias.gradient}))
	return y
}

func (n *Network) logSoftmax(x variable) variable {
	y := n.variable(x.value.Desc().Dims()...)

	n.forward = append(n.forward, bind(n, softmax.DoWith,
		softmax.Config{Attrs: softmax.Attrs{Alg: softmax.AlgLogsoftmax, Axis: 1}},
		softmax.Args{Src: x.value, Dst: y.value}))

	n.backward = append(n.backward, bind(n, softmaxbackward.DoWith,
		softmaxbackward.Config{Attrs: softmaxbackward.Attrs{Alg: softmaxbackward.AlgLogsoftmax, Axis: 1}},
		softmaxbackward.Args{DiffDst: y.gradient, Dst: y.value, DiffSrc: x.gradient}))
	return y
}
