package ze

import "unsafe"

var (
	zeCommandListCreateImmediate    = declare("zeCommandListCreateImmediate")
	zeCommandListDestroy            = declare("zeCommandListDestroy")
	zeCommandListReset              = declare("zeCommandListReset")
	zeCommandListHostSynchronize    = declare("zeCommandListHostSynchronize")
	zeCommandListIsImmediate        = declare("zeCommandListIsImmediate")
	zeCommandListGetContextHandle   = declare("zeCommandListGetContextHandle")
	zeCommandListGetDeviceHandle    = declare("zeCommandListGetDeviceHandle")
	zeCommandListGetOrdinal         = declare("zeCommandListGetOrdinal")
	zeCommandListAppendBarrier      = declare("zeCommandListAppendBarrier")
	zeCommandListAppendMemoryCopy   = declare("zeCommandListAppendMemoryCopy")
	zeCommandListAppendMemoryFill   = declare("zeCommandListAppendMemoryFill")
	zeCommandListAppendLaunchKernel = declare("zeCommandListAppendLaunchKernel")
)

// Queue is one of a device's queues: its group, and its place in that.
type Queue struct{ Ordinal, Index uint32 }

// NewList returns an asynchronous immediate list. Calls that append to one list must
// not overlap.
func (c Context) NewList(d Device, q Queue, inOrder bool) (l List, err error) {
	desc := commandQueueDesc{base: base{stype: stypeCommandQueueDesc}, ordinal: q.Ordinal, index: q.Index, mode: queueAsynchronous}
	if inOrder {
		desc.flags = queueInOrder
	}
	err = zeCommandListCreateImmediate.call(uintptr(c), uintptr(d), uintptr(unsafe.Pointer(&desc)), uintptr(unsafe.Pointer(&l)))
	if err != nil || !validating {
		return l, err
	}
	// The validation layer takes a new immediate list for closed, until it is reset.
	if err := zeCommandListReset.call(uintptr(l)); err != nil {
		_ = l.Destroy()
		return 0, err
	}
	return l, nil
}

// Destroy destroys a list whose commands have ended.
func (l List) Destroy() error { return zeCommandListDestroy.call(uintptr(l)) }

// Wait blocks until the commands of an immediate list have ended.
func (l List) Wait() error { return zeCommandListHostSynchronize.wait(uintptr(l)) }

// IsImmediate reports whether the list runs its commands as they are appended.
func (l List) IsImmediate() (bool, error) {
	immediate, err := query(zeCommandListIsImmediate, uintptr(l), uint8(0))
	return immediate != 0, err
}

// Context returns the list's context.
func (l List) Context() (Context, error) {
	return query(zeCommandListGetContextHandle, uintptr(l), Context(0))
}

// Device returns the list's device.
func (l List) Device() (Device, error) {
	return query(zeCommandListGetDeviceHandle, uintptr(l), Device(0))
}

// Ordinal returns the list's group of queues.
func (l List) Ordinal() (uint32, error) { return query(zeCommandListGetOrdinal, uintptr(l), uint32(0)) }

// first returns a pointer to the events, which must be null if there are none.
func first(events []Event) unsafe.Pointer {
	if len(events) == 0 {
		return nil
	}
	return unsafe.Pointer(&events[0])
}

// Barrier appends a command that precedes all later ones. It follows the events, or
// all earlier commands if there are none. Here and below, signal may be 0.
func (l List) Barrier(signal Event, after []Event) error {
	return zeCommandListAppendBarrier.call(uintptr(l), uintptr(signal), uintptr(len(after)), uintptr(first(after)))
}

// Copy appends a copy between allocations of the list's context.
func (l List) Copy(dst, src uintptr, bytes int, signal Event, after []Event) error {
	return zeCommandListAppendMemoryCopy.call(uintptr(l), dst, src, uintptr(bytes),
		uintptr(signal), uintptr(len(after)), uintptr(first(after)))
}

// patterns holds each byte for good: nothing says when a driver reads a pattern.
var patterns = func() (all [256]byte) {
	for i := range all {
		all[i] = byte(i)
	}
	return all
}()

// Fill appends a command that sets every byte of a range.
func (l List) Fill(dst uintptr, value byte, bytes int, signal Event, after []Event) error {
	return zeCommandListAppendMemoryFill.call(uintptr(l), dst, uintptr(unsafe.Pointer(&patterns[value])), 1, uintptr(bytes),
		uintptr(signal), uintptr(len(after)), uintptr(first(after)))
}

// Launch appends a kernel, with the arguments and the group size that it has now.
func (l List) Launch(k Kernel, groups GroupCount, signal Event, after []Event) error {
	return zeCommandListAppendLaunchKernel.call(uintptr(l), uintptr(k), uintptr(unsafe.Pointer(&groups)),
		uintptr(signal), uintptr(len(after)), uintptr(first(after)))
}
