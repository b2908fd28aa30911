package cpu

import (
	"math"
	"unsafe"

	"github.com/dnngen/dnngen/internal/fault"
)

const (
	alignment = 64
	// heapStep is the most by which the Go heap grows beyond a request.
	heapStep = 64 << 20
	// maxAllocation is below what the Go heap can address on any platform.
	maxAllocation = min(1<<40, math.MaxInt-heapStep)
)

// allocate returns zeroed, aligned memory. The Go runtime ends the process when
// the system refuses it memory, so a large request is put to the system first.
func allocate(bytes int) (unsafe.Pointer, error) {
	if bytes > maxAllocation || bytes > heapStep && !systemHas(bytes+heapStep) {
		return nil, fault.New(fault.ErrOutOfMemory, "the system cannot supply %d bytes", bytes)
	}
	p := unsafe.Pointer(unsafe.SliceData(make([]byte, bytes+alignment-1)))
	return unsafe.Add(p, -uintptr(p)%alignment), nil
}
