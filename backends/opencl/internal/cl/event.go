package cl

import "unsafe"

var (
	createUserEvent       = declare("clCreateUserEvent")
	setUserEventStatus    = declare("clSetUserEventStatus")
	retainEvent           = declare("clRetainEvent")
	releaseEvent          = declare("clReleaseEvent")
	waitForEvents         = declare("clWaitForEvents")
	getEventProfilingInfo = declare("clGetEventProfilingInfo")
)

func (c Context) NewUserEvent() (Event, error) {
	e, err := createUserEvent.create(uintptr(c))
	return Event(e), err
}

// SetStatus ends a user event, with Complete or a negative status.
func (e Event) SetStatus(status int32) error {
	return setUserEventStatus.do(uintptr(e), uintptr(status))
}

func (e Event) Retain() error  { return retainEvent.do(uintptr(e)) }
func (e Event) Release() error { return releaseEvent.do(uintptr(e)) }
func (e Event) Wait() error    { return waitForEvents.do(1, uintptr(unsafe.Pointer(&e))) }

// Status returns how far the command has come, or a negative status if it failed.
func (e Event) Status() (int32, error) {
	q := Query{Subject: e}
	status := Get[int32](&q, EventCommandExecutionStatus)
	return status, q.Err
}

// Times is the Subject that has an event's timestamps, in nanoseconds.
type Times Event

func (t Times) info(param, size uintptr, value unsafe.Pointer, needed *uintptr) error {
	return getEventProfilingInfo.do(uintptr(t), param, size, uintptr(value), uintptr(unsafe.Pointer(needed)))
}
