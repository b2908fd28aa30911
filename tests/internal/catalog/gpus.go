//go:build !cpuonly

package catalog

import (
	"github.com/dnngen/dnngen/backends/levelzero"
	"github.com/dnngen/dnngen/backends/opencl"
	"github.com/dnngen/dnngen/runtime/dnn"
)

func init() {
	gpus = map[string]func() (*dnn.Engine, error){
		"opencl":    func() (*dnn.Engine, error) { return opencl.New(opencl.Options{}) },
		"levelzero": func() (*dnn.Engine, error) { return levelzero.New(levelzero.Options{}) },
	}
}
