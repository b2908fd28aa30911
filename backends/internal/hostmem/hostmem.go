// Package hostmem allocates aligned Go memory, and returns an error where the Go
// runtime would end the process.
package hostmem

import (
	"math"
	"unsafe"

	"github.com/dnngen/dnngen/internal/fault"
)

const (
	// CacheLine is the alignment of tensors.
	CacheLine = 64
	// heapStep is the most by which the Go heap grows beyond a request.
	heapStep = 64 << 20
	// maxAllocation is below what the Go heap can address on any platform.
	maxAllocation = min(1<<40, math.MaxInt-heapStep)
)

// CheckSupply puts a large request to the system, since the Go runtime ends the
// process when the system refuses it memory.
func CheckSupply(bytes int64) error {
	if bytes > maxAllocation || bytes > heapStep && !systemHas(int(bytes)+heapStep) {
		return fault.New(fault.ErrOutOfMemory, "the system cannot supply %d bytes", bytes)
	}
	return nil
}

// Alloc returns zeroed memory that starts at a multiple of a power of two.
func Alloc(bytes, alignment int) (unsafe.Pointer, error) {
	if err := CheckSupply(int64(bytes)); err != nil {
		return nil, err
	}
	p := unsafe.Pointer(unsafe.SliceData(make([]byte, bytes+alignment-1)))
	return unsafe.Add(p, -uintptr(p)%uintptr(alignment)), nil
}
