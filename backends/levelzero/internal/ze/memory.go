package ze

import (
	"runtime"
	"unsafe"
)

var (
	zeContextCreate         = declare("zeContextCreate")
	zeContextDestroy        = declare("zeContextDestroy")
	zeMemAllocDevice        = declare("zeMemAllocDevice")
	zeMemAllocHost          = declare("zeMemAllocHost")
	zeMemFree               = declare("zeMemFree")
	zeMemGetAllocProperties = declare("zeMemGetAllocProperties")
	zeMemGetAddressRange    = declare("zeMemGetAddressRange")
)

// alignment is that of every allocation, in bytes.
const alignment = 64

// NewContext returns a context for all of the driver's devices.
func (d Driver) NewContext() (c Context, err error) {
	desc := flagsDesc{base: base{stype: stypeContextDesc}}
	err = zeContextCreate.call(uintptr(d), uintptr(unsafe.Pointer(&desc)), uintptr(unsafe.Pointer(&c)))
	return c, err
}

// Destroy destroys a context in which nothing is left.
func (c Context) Destroy() error { return zeContextDestroy.call(uintptr(c)) }

// AllocDevice returns the address of memory that only the device can access. A size
// above MaxMemAllocSize must be relaxed, which takes the extension RelaxedLimits.
func (c Context) AllocDevice(d Device, bytes int, relaxed bool) (address uintptr, err error) {
	desc := deviceMemAllocDesc{base: base{stype: stypeDeviceMemAllocDesc}}
	if relaxed {
		var pins runtime.Pinner
		defer pins.Unpin()
		desc.pNext = unsafe.Pointer(&flagsDesc{base{stype: stypeRelaxedAllocationLimitsDesc}, relaxedMaxSize})
		pins.Pin(desc.pNext)
	}
	err = zeMemAllocDevice.call(uintptr(c), uintptr(unsafe.Pointer(&desc)), uintptr(bytes), alignment,
		uintptr(d), uintptr(unsafe.Pointer(&address)))
	return address, err
}

// AllocHost returns memory that the host and the context's devices can access.
func (c Context) AllocHost(bytes int) ([]byte, error) {
	desc := flagsDesc{base: base{stype: stypeHostMemAllocDesc}}
	var first *byte
	err := zeMemAllocHost.call(uintptr(c), uintptr(unsafe.Pointer(&desc)), uintptr(bytes), alignment, uintptr(unsafe.Pointer(&first)))
	if err != nil {
		return nil, err
	}
	return unsafe.Slice(first, bytes), nil
}

// Address returns the address of memory from AllocHost.
func Address(host []byte) uintptr { return uintptr(unsafe.Pointer(unsafe.SliceData(host))) }

// Free frees the allocation that starts at an address. No command may still use it.
func (c Context) Free(address uintptr) error { return zeMemFree.call(uintptr(c), address) }

// Allocation describes an allocation.
type Allocation struct {
	// Type is MemoryTypeUnknown, and the rest is zero, if the context has none there.
	Type        uint32
	Device      Device
	Start, Size uintptr
}

// Allocation describes the allocation that holds an address.
func (c Context) Allocation(address uintptr) (a Allocation, err error) {
	p := memoryAllocationProperties{base: base{stype: stypeMemoryAllocationProperties}}
	err = zeMemGetAllocProperties.call(uintptr(c), address, uintptr(unsafe.Pointer(&p)), uintptr(unsafe.Pointer(&a.Device)))
	if err != nil || p.Type == MemoryTypeUnknown {
		return Allocation{}, err
	}
	a.Type = p.Type
	err = zeMemGetAddressRange.call(uintptr(c), address, uintptr(unsafe.Pointer(&a.Start)), uintptr(unsafe.Pointer(&a.Size)))
	return a, err
}
