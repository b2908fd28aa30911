package models

import (
	"fmt"
	"math"
	"slices"
	"testing"

	"github.com/dnngen/dnngen/generated/batchnorm"
	"github.com/dnngen/dnngen/generated/binary"
	"github.com/dnngen/dnngen/generated/convolution"
	"github.com/dnngen/dnngen/generated/eltwise"
	"github.com/dnngen/dnngen/generated/reduction"
	"github.com/dnngen/dnngen/runtime/dnn"
)

const ppocrEpsilon = 1e-5

// A normalizedConv is a convolution followed by batch normalization.
type normalizedConv struct {
	name       string
	strides    []int
	activation *dnn.Eltwise  // or nil
	residual   dnn.AnyTensor // added last, or nil
}

// TestPPOCR runs MobileNetV3 both as it is deployed, with each normalization
// folded into its convolution, and as it was trained.
func TestPPOCR(t *testing.T) {
	t.Run("folded", func(t *testing.T) { n := openNet(t, "ppocr-cls"); n.ppocr(n.foldedConv) })
	t.Run("batch_norm", func(t *testing.T) { n := openNet(t, "ppocr-cls"); n.ppocr(n.convThenNorm) })
}

func (n *net) ppocr(run func(dnn.AnyTensor, normalizedConv) dnn.AnyTensor) {
	const tolerance = 5e-4
	relu, hswish := new(eltwise.Relu(0)), new(eltwise.Hardswish(1.0/6, 0.5))
	x := run(n.ppocrImages(), normalizedConv{name: "stem", strides: []int{2, 2}, activation: hswish})
	for i, block := range []struct {
		stride       int
		activation   *dnn.Eltwise
		se, residual bool
	}{
		{2, relu, true, false}, {2, relu, false, false}, {1, relu, false, true},
		{2, hswish, true, false}, {1, hswish, true, true}, {1, hswish, true, true},
		{1, hswish, true, true}, {1, hswish, true, true},
		{2, hswish, true, false}, {1, hswish, true, true}, {1, hswish, true, true},
	} {
		name := fmt.Sprint("blocks.", i)
		y := run(x, normalizedConv{name: name + ".expand", activation: block.activation})
		y = run(y, normalizedConv{name: name + ".depthwise", strides: []int{block.stride, 1}, activation: block.activation})
		if block.se {
			y = n.squeezeExcite(y, name)
		}
		project := normalizedConv{name: name + ".project"}
		if block.residual {
			project.residual = x
		}
		x = run(y, project)
		n.expectFirst("first."+name, x, tolerance)
	}
	x = run(x, normalizedConv{name: "last", activation: hswish})
	pooled := n.reduceSpace(n.maxPool(x, 2), reduction.AlgMean)
	logits := n.fc(pooled, nil, nil)
	n.expect("pooled", n.download(pooled), tolerance)
	n.expect("logits", n.download(logits), tolerance)
	n.expect("probs", n.download(n.softmax(logits)), 1e-4)
	n.expectClasses(n.download(logits), 16)
}

// ppocrImages maps the pixels to -1..1, with 0 beyond each image's width.
func (n *net) ppocrImages() dnn.AnyTensor {
	pixels, dims := values[uint8](n, n.inputs, "images"), n.inputs["images"].Shape
	widths := values[int32](n, n.inputs, "widths")
	x := make([]float32, len(pixels))
	for i, pixel := range pixels {
		if i%dims[3] < int(widths[i/(len(pixels)/dims[0])]) {
			x[i] = (float32(pixel)/255 - 0.5) / 0.5
		}
	}
	return upload(n, x, dims...)
}

func (n *net) squeezeExcite(x dnn.AnyTensor, block string) dnn.AnyTensor {
	hsigmoid := convolution.PostOps{}.Eltwise(eltwise.Hardsigmoid(0.2, 0.5))
	gate := n.conv(n.convArgs(n.reduceSpace(x, reduction.AlgMean), block+".se1"), convolution.Attrs{}, relu())
	gate = n.conv(n.convArgs(gate, block+".se2"), convolution.Attrs{}, hsigmoid)
	return n.must(binary.Do(n.s, x, gate, binary.Attrs{Alg: binary.AlgMul}))
}

// geometry returns the layer's attributes, and the dims of its weights.
func (n *net) geometry(x dnn.AnyTensor, c normalizedConv) (convolution.Attrs, []int) {
	dims := n.weights[c.name+".weight"].Shape
	groups, padding := x.Desc().Dims()[1]/dims[1], []int{dims[2] / 2, dims[3] / 2}
	if groups > 1 {
		dims = slices.Concat([]int{groups, dims[0] / groups}, dims[1:])
	}
	return convolution.Attrs{Groups: dnn.Some(groups), Strides: c.strides, PaddingL: padding, PaddingR: padding}, dims
}

// foldedConv runs the whole layer as one convolution with post-ops.
func (n *net) foldedConv(x dnn.AnyTensor, c normalizedConv) dnn.AnyTensor {
	get := func(suffix string) []float32 { return values[float32](n, n.weights, c.name+suffix) }
	weights, bias := get(".weight"), get(".bn.bias")
	gain, mean, variance := get(".bn.weight"), get(".bn.mean"), get(".bn.var")
	for channel := range gain {
		gain[channel] /= float32(math.Sqrt(float64(variance[channel]) + ppocrEpsilon))
		bias[channel] -= mean[channel] * gain[channel]
	}
	for i := range weights {
		weights[i] *= gain[i/(len(weights)/len(gain))]
	}
	attrs, dims := n.geometry(x, c)
	args := convolution.Args{Src: x, Weights: upload(n, weights, dims...), Bias: upload(n, bias, len(bias))}
	var postOps convolution.PostOps
	if c.activation != nil {
		postOps = postOps.Eltwise(*c.activation)
	}
	if c.residual != nil {
		postOps, args.PostOps = postOps.Binary(binary.Add(), c.residual.Desc()), dnn.PostOpTensors(c.residual)
	}
	return n.conv(args, attrs, postOps)
}

// convThenNorm runs the normalization on its own, in place, with the activation
// fused.
func (n *net) convThenNorm(x dnn.AnyTensor, c normalizedConv) dnn.AnyTensor {
	attrs, dims := n.geometry(x, c)
	y := n.conv(convolution.Args{Src: x, Weights: n.weight(c.name+".weight", dims...)}, attrs, convolution.PostOps{})
	channels := dnn.Dense(dnn.F32, y.Desc().Dims()[1])
	config := batchnorm.Config{
		Src: y.Desc(), Dst: y.Desc(), Scale: channels, Shift: channels, Mean: channels, Variance: channels,
		Attrs: batchnorm.Attrs{Epsilon: dnn.Some[float32](ppocrEpsilon), GlobalStats: true},
	}
	if c.activation != nil {
		config.PostOps = config.PostOps.Eltwise(*c.activation)
	}
	p, err := batchnorm.New(n.eng, config)
	n.check(err)
	n.check(p.Run(n.s, batchnorm.Args{
		Src: y, Dst: y, Scale: n.weight(c.name + ".bn.weight"), Shift: n.weight(c.name + ".bn.bias"),
		Mean: n.weight(c.name + ".bn.mean"), Variance: n.weight(c.name + ".bn.var"),
	}))
	if c.residual == nil {
		return y
	}
	return n.must(binary.Do(n.s, y, c.residual, binary.Attrs{Alg: binary.AlgAdd}))
}
