package models

import (
	"slices"
	"testing"

	"github.com/dnngen/dnngen/generated/convolution"
	"github.com/dnngen/dnngen/runtime/dnn"
)

var mnistAttrs = convolution.Attrs{PaddingL: []int{2, 2}, PaddingR: []int{2, 2}}

func (n *net) mnistImages() dnn.AnyTensor {
	return upload(n, values[uint8](n, n.inputs, "images"), n.inputs["images"].Shape...)
}

// mnist returns the outputs of the two pooling layers, and the logits.
func (n *net) mnist(images dnn.AnyTensor) (pool1, pool2, logits dnn.AnyTensor) {
	x := n.reorder(images, channelsLast(dnn.F32, images.Desc().Dims()), upload(n, []float32{255}, 1))
	pool1 = n.maxPool(n.conv(n.convArgs(x, "conv1"), mnistAttrs, relu()), 2)
	pool2 = n.maxPool(n.conv(n.convArgs(pool1, "conv2"), mnistAttrs, relu()), 3)
	return pool1, pool2, n.fc(pool2, nil, nil)
}

func TestMNIST(t *testing.T) {
	const tolerance = 2e-4
	n := openNet(t, "mnist")
	pool1, pool2, y := n.mnist(n.mnistImages())
	n.expectFirst("first.pool1", pool1, tolerance)
	n.expectFirst("first.pool2", pool2, tolerance)
	logits := n.download(y)
	n.expect("logits", logits, tolerance)
	n.expectClasses(logits, 984)
}

// TestMNISTInt8 keeps the activations in u8 from the image to the last layer,
// with s8 weights. The ranges come from an f32 run on the first 100 images.
func TestMNISTInt8(t *testing.T) {
	n := openNet(t, "mnist")
	x, scale := n.mnistImages(), dnn.AnyTensor(upload(n, []float32{1.0 / 255}, 1))
	pool1, pool2, _ := n.mnist(n.must(dnn.Slice(x, 0, 0, 100)))
	for _, layer := range []struct {
		name   string
		pool   int
		sample dnn.AnyTensor
	}{{"conv1", 2, pool1}, {"conv2", 3, pool2}} {
		args := n.convArgs(x, layer.name)
		args.SrcScales, args.WeightsScales = scale, n.channelScales(layer.name)
		args.DstScales = upload(n, []float32{slices.Max(n.download(layer.sample)) / 255}, 1)
		x, scale = n.maxPool(n.conv(args, mnistAttrs, relu()), layer.pool), args.DstScales
	}
	if got := x.Desc().Type(); got != dnn.U8 {
		t.Errorf("the activations are %v", got)
	}
	if n.right(n.download(n.fc(x, scale, n.channelScales("fc")))) < 980 {
		t.Error("want at least 980 right")
	}
}

// channelScales returns the scale that fits each output's weights to s8.
func (n *net) channelScales(layer string) dnn.AnyTensor {
	weights, outputs := values[float32](n, n.weights, layer+".weight"), n.weights[layer+".weight"].Shape[0]
	var scales []float32
	for filter := range slices.Chunk(weights, len(weights)/outputs) {
		scales = append(scales, max(slices.Max(filter), -slices.Min(filter))/127)
	}
	return upload(n, scales, outputs)
}
