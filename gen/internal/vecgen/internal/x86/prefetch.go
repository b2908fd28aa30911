package x86

import (
	"fmt"

	"github.com/dnngen/dnngen/internal/vector"
)

// A caller takes a few rows through several routines in turn, and then the rows
// that follow. Memory would be read only during the first routine, so the caller
// has one of them fetch the following rows of its inputs. A prefetch never faults.

const cacheLine = 64

// startPrefetch sets how far ahead each input is fetched.
func (f *function) startPrefetch() {
	if f.routine.Form == vector.Across {
		return
	}
	for i, in := range f.walked {
		f.inputs[i].ahead = f.variable()
		f.compute(f.inputs[i].ahead, func(r string) {
			f.emit("MOVQ", callRows, r)
			f.emit("IMULQ", in.row(), r)
		})
	}
}

// prefetch fetches width vectors of each input to the second-level cache, if the
// call asks for that.
func (f *function) prefetch(width int) {
	f.emit("TESTB", immediate(int(vector.Ahead)), callFlags)
	f.detour("JNE", "ahead", func() {
		for _, in := range f.walked {
			index := in.ahead
			if isMemory(index) {
				f.emit("MOVQ", index, "AX")
				index = "AX"
			}
			for offset := 0; offset < width*f.vectorBytes; offset += cacheLine {
				f.emit("PREFETCHT1", fmt.Sprintf("%s(%s*1)", at(offset, in.pointer), index))
			}
		}
	})
}
