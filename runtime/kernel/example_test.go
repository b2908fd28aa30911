package kernel_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/runtime/kernel"
)

// This is what a generated package does, but with no compiled routines.
func ExampleDefine() {
	twice := kernel.Define(1, `{
		"version": 1, "name": "twice", "compute": "dst[n] = 2*src[n]",
		"args": [{"name": "src", "shape": "N"}, {"name": "dst", "role": "out", "shape": "N"}]
	}`, nil)

	eng, err := cpu.New(cpu.Options{})
	if err != nil {
		log.Fatal(err)
	}
	s, err1 := eng.NewStream(dnn.StreamOptions{})
	src, err2 := dnn.Wrap(eng, []float32{1, 2, 3}, 3)
	if err := errors.Join(err1, err2); err != nil {
		log.Fatal(err)
	}
	dst, err := kernel.Do[*dnn.Tensor[float32]](twice, s, kernel.Args{Tensors: []kernel.Tensors{{Data: src}, {}}}, nil, nil)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(dst.Data())
	// Output: [2 4 6] <nil>
}
