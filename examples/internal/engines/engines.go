// Package engines opens the engine that an example's -engine flag names.
package engines

import (
	"fmt"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/backends/levelzero"
	"github.com/dnngen/dnngen/backends/opencl"
	"github.com/dnngen/dnngen/runtime/dnn"
)

// Open opens an engine by name. Threads is for the CPU, where 0 means one for each core.
func Open(name string, threads int) (*dnn.Engine, error) {
	switch name {
	case "cpu":
		return cpu.New(cpu.Options{Threads: threads})
	case "opencl":
		return opencl.New(opencl.Options{})
	case "levelzero":
		return levelzero.New(levelzero.Options{})
	}
	return nil, fmt.Errorf("there is no engine %q: choose cpu, opencl or levelzero", name)
}
