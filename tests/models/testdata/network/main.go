// Network runs a convolution and a matmul on the CPU.
package main

import (
	"fmt"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/generated/convolution"
	"github.com/dnngen/dnngen/generated/matmul"
	"github.com/dnngen/dnngen/runtime/dnn"
)

func main() {
	eng := must(cpu.New(cpu.Options{}))
	s := must(eng.NewStream(dnn.StreamOptions{}))
	x := must(dnn.Wrap(eng, []float32{1, 2}, 1, 1, 2))
	w := must(dnn.Wrap(eng, []float32{3, 4}, 1, 1, 2))
	y := must(convolution.Do(s, x, w, convolution.Attrs{}))
	z := must(matmul.Do(s, y, y))
	out := make([]float32, 1)
	err := dnn.Read(s, z, out)
	fmt.Println(out, err)
}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}
