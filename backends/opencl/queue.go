package opencl

import (
	"bytes"
	"cmp"
	"errors"
	"time"

	"github.com/dnngen/dnngen/backends/internal/gpu"
	"github.com/dnngen/dnngen/backends/opencl/internal/cl"
)

// queue is the gpu.Queue. Its other fields are the arguments of the current call.
type queue struct {
	handle cl.Queue
	after  []cl.Event
	done   cl.Event
	items  cl.Range
}

func (q *queue) Release() error { return q.handle.Release() }
func (q *queue) Finish() error  { return q.handle.Finish() }

// enqueue flushes a command that has an event, since another queue may wait for it.
func (q *queue) enqueue(o gpu.Order, command func(cl.Order) error) (gpu.Event, error) {
	q.after = q.after[:0]
	for _, e := range o.After {
		q.after = append(q.after, cl.Event(e.(event)))
	}
	if !o.Signal {
		return nil, command(cl.Order{After: q.after})
	}
	if err := command(cl.Order{After: q.after, Done: &q.done}); err != nil {
		return nil, err
	}
	if err := q.handle.Flush(); err != nil {
		return nil, errors.Join(err, q.done.Release())
	}
	return event(q.done), nil
}

func (q *queue) Launch(native gpu.Kernel, args []gpu.Arg, g gpu.Grid, o gpu.Order) (gpu.Event, error) {
	k := native.(*kernel)
	if err := k.setArgs(args); err != nil {
		return nil, err
	}
	q.items = cl.Range{Global: [3]int{g.Groups[0] * g.GroupSize, g.Groups[1], g.Groups[2]}, Local: [3]int{g.GroupSize, 1, 1}}
	return q.enqueue(o, func(o cl.Order) error { return q.handle.Launch(k.handle, &q.items, o) })
}

func (q *queue) Copy(dst gpu.Memory, dstOffset int, src gpu.Memory, srcOffset, size int, o gpu.Order) (gpu.Event, error) {
	return q.enqueue(o, func(o cl.Order) error {
		return q.handle.Copy(bufferOf(dst), dstOffset, bufferOf(src), srcOffset, size, o)
	})
}

// Fill takes the widest pattern that fits, since drivers write one at a time.
func (q *queue) Fill(dst gpu.Memory, offset, size int, value byte, o gpu.Order) (gpu.Event, error) {
	const widest = 16
	bits := offset | size | widest
	pattern := bytes.Repeat([]byte{value}, bits&-bits)
	return q.enqueue(o, func(o cl.Order) error { return q.handle.Fill(bufferOf(dst), offset, size, pattern, o) })
}

// Barrier leaves its events to a marker, since only a barrier with none follows all
// earlier commands.
func (q *queue) Barrier(o gpu.Order) (gpu.Event, error) {
	if len(o.After) > 0 {
		if _, err := q.Marker(gpu.Order{After: o.After}); err != nil {
			return nil, err
		}
	}
	return q.enqueue(gpu.Order{Signal: o.Signal}, q.handle.Barrier)
}

func (q *queue) Marker(o gpu.Order) (gpu.Event, error) { return q.enqueue(o, q.handle.Marker) }

func (q *queue) Write(dst gpu.Memory, offset int, data []byte) error {
	// A blocking write may return once the data is staged, before other queues see it.
	done, err := q.enqueue(gpu.Order{Signal: true}, func(o cl.Order) error { return q.handle.Write(bufferOf(dst), offset, data, o) })
	if err != nil {
		return err
	}
	return errors.Join(done.Wait(), done.Release())
}

func (q *queue) Read(src gpu.Memory, offset int, data []byte) error {
	return q.handle.Read(bufferOf(src), offset, data, cl.Order{})
}

// event is the gpu.Event.
type event cl.Event

func (e event) Release() error { return cl.Event(e).Release() }

func (e event) Ended() (bool, error) {
	status, err := cl.Event(e).Status()
	if err == nil && status < cl.Complete {
		err = &cl.Error{Call: "a command", Status: status}
	}
	return err != nil || status == cl.Complete, err
}

// Wait prefers the event's own status, which says more than that of the call.
func (e event) Wait() error {
	err := cl.Event(e).Wait()
	_, failure := e.Ended()
	return cmp.Or(failure, err)
}

func (e event) Since(first gpu.Event) (time.Duration, error) {
	from, to := &cl.Query{Subject: cl.Times(first.(event))}, &cl.Query{Subject: cl.Times(e)}
	start, end := cl.Get[uint64](from, cl.ProfilingCommandStart), cl.Get[uint64](to, cl.ProfilingCommandEnd)
	return time.Duration(end - start), cmp.Or(from.Err, to.Err)
}
