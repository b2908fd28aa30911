// List prints a problem's kernels as SPIR-V, for "dnngen explain".
package main

import (
	"github.com/dnngen/dnngen/backends/internal/gpu/ir"
	"github.com/dnngen/dnngen/backends/internal/gpu/lister"
	"github.com/dnngen/dnngen/backends/levelzero/internal/spirv"
)

func main() {
	lister.Main(func(k *ir.Kernel) ([]byte, string, error) {
		module, err := spirv.Print(k)
		return module, spirv.Text(module), err
	})
}
