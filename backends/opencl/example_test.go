package opencl_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/backends/opencl"
	"github.com/dnngen/dnngen/generated/softmax"
	"github.com/dnngen/dnngen/runtime/dnn"
)

// A program that copies its tensors in and out runs on any engine.
func Example() {
	eng, err := opencl.New(opencl.Options{})
	if errors.Is(err, dnn.ErrUnavailable) {
		eng, err = cpu.New(cpu.Options{})
	}
	if err != nil {
		log.Fatal(err)
	}
	s, err := eng.NewStream(dnn.StreamOptions{})
	if err != nil {
		log.Fatal(err)
	}
	values := []float32{1, 2, 3}
	x, err := dnn.NewFrom(s, values, 3)
	if err != nil {
		log.Fatal(err)
	}
	y, err := softmax.Do(s, x, softmax.Attrs{})
	if err != nil {
		log.Fatal(err)
	}
	if err := errors.Join(dnn.Read(s, y, values), eng.Close()); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("%.2f\n", values)
	// Output: [0.09 0.24 0.67]
}
