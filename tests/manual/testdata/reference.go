package reference

import (
	"math"
	"testing"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/runtime/kerneltest"
)

// The pages' imports go here.

var _ = math.Inf

func run(t *testing.T, example func(*testing.T, *dnn.Engine, *dnn.Stream) error) {
	eng, err := cpu.New(cpu.Options{})
	if err != nil {
		t.Fatal(err)
	}
	defer eng.Close()
	s, err := eng.NewStream(dnn.StreamOptions{})
	if err == nil {
		err = example(t, eng, s)
	}
	if err != nil {
		t.Fatal(err)
	}
}

// list deals values out to a tensor for each descriptor.
func list(t *testing.T, eng *dnn.Engine, descs []dnn.Desc, values ...float64) (tensors []dnn.AnyTensor) {
	for _, desc := range descs {
		n := 1
		for _, size := range desc.Dims() {
			n *= size
		}
		tensors, values = append(tensors, kerneltest.Tensor(t, eng, desc, values[:n]...)), values[n:]
	}
	return tensors
}

// as gives a tensor the type of its field in Args.
func as[T any](_ T, tensor any) T { return tensor.(T) }
