// dnngen wrote this file once, for lookup.toml. It is yours to edit.

package lookup

import (
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/runtime/extend"
)

// newCPU returns a kernel in Go, or declines and leaves the problem to
// newComposed. A kernel reads and writes its tensors' Data, and shares the work
// among the stream's threads with Context.ParallelFor.
func newCPU(eng *dnn.Engine, cfg *Config) (extend.Kernel[Args], error) {
	return nil, extend.Decline("impl_cpu.go is not filled in")
}
