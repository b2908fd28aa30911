package opencl

import (
	"cmp"
	"time"

	"github.com/dnngen/dnngen/backends/internal/gpu"
	"github.com/dnngen/dnngen/backends/opencl/internal/cl"
)

// event is the gpu.Event.
type event cl.Event

func (e event) Release() error { return cl.Event(e).Release() }

// Ended waits for an event that is complete, which takes no time: a query is no
// synchronization point, so other queues might not see what the command wrote.
func (e event) Ended() (bool, error) {
	status, err := e.status()
	if err == nil && status == cl.Complete {
		return true, cl.Event(e).Wait()
	}
	return err != nil, err
}

// Wait prefers the event's own status, which says more than that of the call.
func (e event) Wait() error {
	err := cl.Event(e).Wait()
	_, failure := e.status()
	return cmp.Or(failure, err)
}

// status returns an error too if the command has failed.
func (e event) status() (int32, error) {
	status, err := cl.Event(e).Status()
	if err == nil && status < cl.Complete {
		err = &cl.Error{Call: "a command", Status: status}
	}
	return status, err
}

func (e event) Since(first gpu.Event) (time.Duration, error) {
	from, to := &cl.Query{Subject: cl.Times(first.(event))}, &cl.Query{Subject: cl.Times(e)}
	start, end := cl.Get[uint64](from, cl.ProfilingCommandStart), cl.Get[uint64](to, cl.ProfilingCommandEnd)
	return time.Duration(end - start), cmp.Or(from.Err, to.Err)
}
