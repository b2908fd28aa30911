package x86

import (
	"fmt"

	"github.com/dnngen/dnngen/internal/vector"
)

// A caller takes a few rows through several routines in turn, and then the rows
// that follow. Memory would be read only during the first routine, so two kinds
// of routine fetch the following rows of their inputs: an Along that is busy
// computing, and a Map that does little but stream its results. Both gain 10-30%
// on data beyond the caches, whereas a busy Map loses. A prefetch never faults.

// busyLength is the number of instructions a vector from which a loop is busy.
const busyLength = 8

const cacheLine = 64

// prefetches reports whether the routine is of either kind.
func (f *function) prefetches() bool {
	busy := len(f.Loops[0].Code) >= busyLength*f.Loops[0].Width
	return f.routine.Form == vector.Along && busy || f.routine.Form == vector.Map && !busy
}

// startPrefetch sets how far ahead each input is fetched.
func (f *function) startPrefetch() {
	if !f.prefetches() {
		return
	}
	for i := range f.inputs {
		in := &f.inputs[i]
		in.ahead = f.variable()
		f.compute(in.ahead, func(r string) {
			f.emit("MOVQ", callRows, r)
			f.emit("IMULQ", in.row(), r)
		})
	}
}

// prefetch fetches width vectors of each input to the second-level cache.
func (f *function) prefetch(width int) {
	if !f.prefetches() {
		return
	}
	for _, in := range f.inputs {
		index := in.ahead
		if isMemory(index) {
			f.emit("MOVQ", index, "AX")
			index = "AX"
		}
		for offset := 0; offset < width*f.vectorBytes; offset += cacheLine {
			f.emit("PREFETCHT1", fmt.Sprintf("%s(%s*1)", at(offset, in.pointer), index))
		}
	}
}
