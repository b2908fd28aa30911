// List prints a problem's kernels as OpenCL C, for "dnngen explain".
package main

import (
	"github.com/dnngen/dnngen/backends/internal/gpu/ir"
	"github.com/dnngen/dnngen/backends/internal/gpu/lister"
	"github.com/dnngen/dnngen/backends/opencl/internal/clc"
)

func main() {
	lister.Main(func(k *ir.Kernel) ([]byte, string, error) {
		text := clc.Print(k)
		return []byte(text), text, nil
	})
}
