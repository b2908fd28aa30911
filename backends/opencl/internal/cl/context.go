package cl

import "unsafe"

var (
	getPlatformIDs   = declare("clGetPlatformIDs")
	getDeviceIDs     = declare("clGetDeviceIDs")
	retainDevice     = declare("clRetainDevice")
	releaseDevice    = declare("clReleaseDevice")
	createContext    = declare("clCreateContext")
	retainContext    = declare("clRetainContext")
	releaseContext   = declare("clReleaseContext")
	createBuffer     = declare("clCreateBuffer")
	createSubBuffer  = declare("clCreateSubBuffer")
	retainMemObject  = declare("clRetainMemObject")
	releaseMemObject = declare("clReleaseMemObject")
)

// Platforms lists the installed drivers, of which there may be none.
func Platforms() ([]Platform, error) {
	return enumerate(PlatformNotFound, func(list []Platform, count *uint32) error {
		return getPlatformIDs.do(uintptr(len(list)), uintptr(unsafe.Pointer(unsafe.SliceData(list))), uintptr(unsafe.Pointer(count)))
	})
}

// Devices lists those of p's devices that run OpenCL C, of which there may be none.
func (p Platform) Devices() ([]Device, error) {
	const types = DeviceTypeCPU | DeviceTypeGPU | DeviceTypeAccelerator
	return enumerate(DeviceNotFound, func(list []Device, count *uint32) error {
		return getDeviceIDs.do(uintptr(p), types, uintptr(len(list)), uintptr(unsafe.Pointer(unsafe.SliceData(list))), uintptr(unsafe.Pointer(count)))
	})
}

func enumerate[T any](none int32, get func([]T, *uint32) error) ([]T, error) {
	var count uint32
	switch err := get(nil, &count); {
	case err != nil && !hasStatus(err, none):
		return nil, err
	case err != nil || count == 0:
		return nil, nil
	}
	list := make([]T, count)
	if err := get(list, nil); err != nil {
		return nil, err
	}
	return list, nil
}

func (d Device) Retain() error  { return retainDevice.do(uintptr(d)) }
func (d Device) Release() error { return releaseDevice.do(uintptr(d)) }

// NewContext returns a context with d, and any others of its platform.
func (d Device) NewContext(others ...Device) (Context, error) {
	devices := append([]Device{d}, others...)
	q := &Query{Subject: d}
	properties := [...]uintptr{ContextPlatform, Get[uintptr](q, DevicePlatform), 0}
	if q.Err != nil {
		return 0, q.Err
	}
	c, err := createContext.create(uintptr(unsafe.Pointer(&properties)), uintptr(len(devices)), uintptr(unsafe.Pointer(&devices[0])), 0, 0)
	return Context(c), err
}

func (c Context) Retain() error  { return retainContext.do(uintptr(c)) }
func (c Context) Release() error { return releaseContext.do(uintptr(c)) }

func (c Context) NewBuffer(bytes int) (Buffer, error) {
	b, err := createBuffer.create(uintptr(c), MemReadWrite, uintptr(bytes), 0)
	return Buffer(b), err
}

// NewBufferOver returns a buffer that uses data, which must stay pinned until it is released.
func (c Context) NewBufferOver(data []byte) (Buffer, error) {
	b, err := createBuffer.create(uintptr(c), MemReadWrite|MemUseHostPtr, uintptr(len(data)), uintptr(unsafe.Pointer(&data[0])))
	return Buffer(b), err
}

// Sub returns a sub-buffer.
func (b Buffer) Sub(offset, bytes int) (Buffer, error) {
	region := [...]int{offset, bytes}
	sub, err := createSubBuffer.create(uintptr(b), 0, BufferCreateTypeRegion, uintptr(unsafe.Pointer(&region)))
	return Buffer(sub), err
}

func (b Buffer) Retain() error  { return retainMemObject.do(uintptr(b)) }
func (b Buffer) Release() error { return releaseMemObject.do(uintptr(b)) }
