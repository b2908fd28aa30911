package ze

import (
	"bytes"
	"errors"
	"slices"
	"unsafe"
)

var (
	zeInitDrivers                          = declareOptional("zeInitDrivers")
	zeInit                                 = declare("zeInit")
	zeDriverGet                            = declare("zeDriverGet")
	zeDriverGetProperties                  = declare("zeDriverGetProperties")
	zeDriverGetExtensionProperties         = declare("zeDriverGetExtensionProperties")
	zeDeviceGet                            = declare("zeDeviceGet")
	zeDeviceGetSubDevices                  = declare("zeDeviceGetSubDevices")
	zeDeviceGetProperties                  = declare("zeDeviceGetProperties")
	zeDeviceGetComputeProperties           = declare("zeDeviceGetComputeProperties")
	zeDeviceGetModuleProperties            = declare("zeDeviceGetModuleProperties")
	zeDeviceGetMemoryProperties            = declare("zeDeviceGetMemoryProperties")
	zeDeviceGetCommandQueueGroupProperties = declare("zeDeviceGetCommandQueueGroupProperties")
)

// enumerate asks get for a count, and then for that many items, which start as blank.
func enumerate[T any](blank T, get func(count *uint32, items *T) error) ([]T, error) {
	var count uint32
	if err := get(&count, nil); err != nil || count == 0 {
		return nil, err
	}
	items := slices.Repeat([]T{blank}, int(count))
	if err := get(&count, &items[0]); err != nil {
		return nil, err
	}
	return items[:count], nil
}

// listOf enumerates with a function that takes a handle, a count and the items.
func listOf[T any](f *function, handle uintptr, blank T) ([]T, error) {
	return enumerate(blank, func(count *uint32, items *T) error {
		return f.call(handle, uintptr(unsafe.Pointer(count)), uintptr(unsafe.Pointer(items)))
	})
}

// query calls a function that takes a handle and fills in a value.
func query[T any](f *function, handle uintptr, value T) (T, error) {
	err := f.call(handle, uintptr(unsafe.Pointer(&value)))
	return value, err
}

// Text returns the string in a C array.
func Text(array []byte) string {
	text, _, _ := bytes.Cut(array, []byte{0})
	return string(text)
}

// initDrivers starts the GPU drivers and returns them.
func initDrivers() ([]Driver, error) {
	if zeInitDrivers.address != 0 {
		desc := flagsDesc{base{stype: stypeInitDriverTypeDesc}, initDriverTypeGPU}
		drivers, err := enumerate(0, func(count *uint32, items *Driver) error {
			return zeInitDrivers.call(uintptr(unsafe.Pointer(count)), uintptr(unsafe.Pointer(items)), uintptr(unsafe.Pointer(&desc)))
		})
		if len(drivers) > 0 || err != nil && !Unsupported(err) {
			return drivers, err
		}
	}
	if err := zeInit.call(initGPUOnly); err != nil {
		return nil, err
	}
	return enumerate(0, func(count *uint32, items *Driver) error {
		return zeDriverGet.call(uintptr(unsafe.Pointer(count)), uintptr(unsafe.Pointer(items)))
	})
}

// Unsupported reports whether err is one of the loader's two answers for a function
// that the driver lacks.
func Unsupported(err error) bool {
	return errors.Is(err, UnsupportedFeature) || errors.Is(err, Uninitialized)
}

// Properties describes the driver.
func (d Driver) Properties() (DriverProperties, error) {
	return query(zeDriverGetProperties, uintptr(d), DriverProperties{base: base{stype: stypeDriverProperties}})
}

// Has reports whether the driver has an extension.
func (d Driver) Has(extension string) (bool, error) {
	all, err := listOf(zeDriverGetExtensionProperties, uintptr(d), driverExtensionProperties{})
	return slices.ContainsFunc(all, func(p driverExtensionProperties) bool { return Text(p.name[:]) == extension }), err
}

// Devices returns the driver's root devices.
func (d Driver) Devices() ([]Device, error) { return listOf(zeDeviceGet, uintptr(d), Device(0)) }

// SubDevices returns the parts of the device, such as its tiles.
func (d Device) SubDevices() ([]Device, error) {
	return listOf(zeDeviceGetSubDevices, uintptr(d), Device(0))
}

// Properties describes the device.
func (d Device) Properties() (DeviceProperties, error) {
	return query(zeDeviceGetProperties, uintptr(d), DeviceProperties{base: base{stype: stypeDeviceProperties1_2}})
}

// ComputeProperties returns the limits of a launch.
func (d Device) ComputeProperties() (ComputeProperties, error) {
	return query(zeDeviceGetComputeProperties, uintptr(d), ComputeProperties{base: base{stype: stypeDeviceComputeProperties}})
}

// ModuleProperties says which modules the device takes.
func (d Device) ModuleProperties() (ModuleProperties, error) {
	return query(zeDeviceGetModuleProperties, uintptr(d), ModuleProperties{base: base{stype: stypeDeviceModuleProperties}})
}

// Memories describes the device's memories.
func (d Device) Memories() ([]MemoryProperties, error) {
	return listOf(zeDeviceGetMemoryProperties, uintptr(d), MemoryProperties{base: base{stype: stypeDeviceMemoryProperties}})
}

// QueueGroups describes the device's groups of queues, by ordinal.
func (d Device) QueueGroups() ([]QueueGroupProperties, error) {
	blank := QueueGroupProperties{base: base{stype: stypeCommandQueueGroupProperties}}
	return listOf(zeDeviceGetCommandQueueGroupProperties, uintptr(d), blank)
}
