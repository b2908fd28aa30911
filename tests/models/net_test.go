package models

import (
	"errors"
	"math"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/dnngen/dnngen/generated/reorder"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/tests/internal/catalog"
	"github.com/dnngen/dnngen/tests/internal/safetensors"
	"github.com/dnngen/dnngen/tests/internal/shared"
)

// A net runs one model's layers as they are called. Any error ends the test.
type net struct {
	*testing.T
	eng                       *dnn.Engine
	s                         *dnn.Stream
	weights, inputs, expected safetensors.File
}

func openNet(t *testing.T, model string) *net {
	dir := shared.Dir(t, "models/"+model)
	n := &net{T: t}
	var errs [4]error
	n.weights, errs[0] = safetensors.Read(filepath.Join(dir, "weights.safetensors"))
	n.inputs, errs[1] = safetensors.Read(filepath.Join(dir, "inputs.safetensors"))
	n.expected, errs[2] = safetensors.Read(filepath.Join(dir, "expected.safetensors"))
	n.eng, errs[3] = catalog.Engine(os.Getenv("DNNGEN_ENGINE"))
	n.check(errors.Join(errs[:]...))
	s, err := n.eng.NewStream(dnn.StreamOptions{})
	n.check(err)
	n.s = s
	t.Cleanup(func() { n.check(errors.Join(s.Close(), n.eng.Close())) })
	t.Log("engine:", n.eng.Name())
	return n
}

func (n *net) check(err error) {
	n.Helper()
	if err != nil {
		n.Fatal(err)
	}
}

// must returns x if err is nil.
func (n *net) must(x dnn.AnyTensor, err error) dnn.AnyTensor {
	n.Helper()
	n.check(err)
	return x
}

func (n *net) alloc(desc dnn.Desc) dnn.AnyTensor {
	n.Helper()
	return n.must(dnn.Alloc(n.eng, desc))
}

func values[T safetensors.Element](n *net, file safetensors.File, name string) []T {
	n.Helper()
	v, err := safetensors.Values[T](file, name)
	n.check(err)
	return v
}

func upload[T float32 | int32 | uint8](n *net, data []T, dims ...int) *dnn.Tensor[T] {
	n.Helper()
	x, err := dnn.New[T](n.eng, dims...)
	n.check(err)
	n.check(dnn.Write(n.s, x, data))
	return x
}

// weight uploads a tensor of weights, in its own shape or with the dims given.
func (n *net) weight(name string, dims ...int) dnn.AnyTensor {
	n.Helper()
	if dims == nil {
		dims = n.weights[name].Shape
	}
	return upload(n, values[float32](n, n.weights, name), dims...)
}

// reorder returns a copy of x with another descriptor. If scales is not nil, it
// divides by them: one, or one for each index of the first dim.
func (n *net) reorder(x dnn.AnyTensor, desc dnn.Desc, scales dnn.AnyTensor) dnn.AnyTensor {
	n.Helper()
	p, err := reorder.New(n.eng, reorder.Config{Src: x.Desc(), Dst: desc, Scales: reorder.Scales{Dst: quantOf(scales)}})
	n.check(err)
	y := n.alloc(desc)
	n.check(p.Run(n.s, reorder.Args{Src: x, Dst: y, DstScales: scales}))
	return y
}

// quantOf describes scales that are absent, common, or along the first dim.
func quantOf(scales dnn.AnyTensor) dnn.Quant {
	switch {
	case scales == nil:
		return dnn.Quant{}
	case scales.Desc().Dims()[0] == 1:
		return dnn.PerTensor()
	}
	return dnn.PerAxis(0)
}

// download returns x's elements in row-major order.
func (n *net) download(x dnn.AnyTensor) []float32 {
	n.Helper()
	desc := dnn.Dense(dnn.F32, x.Desc().Dims()...)
	data := make([]float32, desc.Bytes()/4)
	n.check(dnn.Read(n.s, n.reorder(x, desc, nil).(*dnn.Tensor[float32]), data))
	return data
}

// expect compares got with the expected tensor of that name.
func (n *net) expect(name string, got []float32, tolerance float64) {
	n.Helper()
	want := values[float32](n, n.expected, name)
	if len(got) != len(want) {
		n.Fatalf("%s has %d elements, want %d", name, len(got), len(want))
	}
	largest := 0.0
	for i := range want {
		largest = max(largest, math.Abs(float64(got[i]-want[i])))
	}
	n.Logf("%s differs by at most %.2g", name, largest)
	if !(largest <= tolerance) {
		n.Errorf("%s: the tolerance is %g", name, tolerance)
	}
}

// expectFirst compares the first item of the batch x with an expected tensor.
func (n *net) expectFirst(name string, x dnn.AnyTensor, tolerance float64) {
	n.Helper()
	n.expect(name, n.download(n.must(dnn.Slice(x, 0, 0, 1))), tolerance)
}

// classes returns the index of the largest logit of each input.
func (n *net) classes(logits []float32) []uint8 {
	var classes []uint8
	for row := range slices.Chunk(logits, n.expected["logits"].Shape[1]) {
		classes = append(classes, uint8(slices.Index(row, slices.Max(row))))
	}
	return classes
}

// right counts the inputs whose class is their label.
func (n *net) right(logits []float32) (count int) {
	labels := values[uint8](n, n.inputs, "labels")
	for i, class := range n.classes(logits) {
		if class == labels[i] {
			count++
		}
	}
	n.Logf("%d of %d are right", count, len(labels))
	return count
}

// expectClasses checks that each input gets the recorded class, and that so many
// of those are right.
func (n *net) expectClasses(logits []float32, right int) {
	n.Helper()
	if !slices.Equal(n.classes(logits), n.classes(values[float32](n, n.expected, "logits"))) {
		n.Error("the classes differ from the expected ones")
	}
	if n.right(logits) != right {
		n.Errorf("want %d right", right)
	}
}
