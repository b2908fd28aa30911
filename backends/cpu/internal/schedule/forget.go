package schedule

import (
	"github.com/dnngen/dnngen/backends/cpu/internal/simd"
	"github.com/dnngen/dnngen/internal/vector"
)

// Forget is Reset, and drops the pointers that w has into the tensors of its runs, so
// that they can be collected.
func (w *Worker) Forget() {
	w.Reset()
	w.slots, w.shared = nil, nil
	w.call, w.helper, w.calls = vector.Call{}, vector.Call{}, [maxRepeated]vector.Call{}
	w.tile, w.columnSums, w.words = simd.Tile{}, simd.Tile{}, simd.Words{}
}
