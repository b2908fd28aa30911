package main

import (
	"bytes"
	"errors"
	"fmt"
	"math"
	"runtime"

	"github.com/dnngen/dnngen/generated/reorder"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/tests/bench/internal/onednn"
	"github.com/dnngen/dnngen/tests/bench/internal/workload"
	"github.com/dnngen/dnngen/tests/internal/cases"
	"github.com/dnngen/dnngen/tests/internal/catalog"
)

// A bench holds the two sides.
type bench struct {
	engine          *dnn.Engine
	stream          *dnn.Stream
	peer            *onednn.Library // nil if there is none
	threads, rounds int
}

// measure compares the two sides' outputs for c, and times them.
func (b *bench) measure(c *cases.Case) (result, error) {
	r := result{Name: c.Name, Threads: b.threads}
	p, err := catalog.New(b.engine, c)
	if err != nil {
		return r, err
	}
	w, err := workload.New(c)
	if err != nil {
		return r, err
	}
	run, err := b.bind(p, w)
	if err != nil {
		return r, err
	}
	r.Impl = p.Impl()
	ours := newTimer(run)
	var theirs *timer
	if b.peer != nil {
		switch peer, err := b.peer.New(w); {
		case err == nil:
			defer peer.Close()
			if err := compare(w, run, peer.Run); err != nil {
				return r, err
			}
			r.PeerImpl, theirs = new(peer.Impl()), newTimer(peer.Run)
		case !errors.Is(err, onednn.ErrUnimplemented):
			return r, err
		}
	}

	runtime.GC()
	for range b.rounds {
		// This goroutine is locked to its thread for OpenMP, and a user's is not.
		done := make(chan error)
		go func() { done <- ours.takeTurn() }()
		err := <-done
		if err == nil && theirs != nil {
			err = theirs.takeTurn()
		}
		if err != nil {
			return r, err
		}
	}
	r.Ns = ours.best
	if theirs != nil {
		r.PeerNs, r.Ratio = &theirs.best, new(theirs.best/ours.best)
	}
	return r, nil
}

// bind returns a function that runs p on the workload's buffers, with those of
// open layout packed. On the CPU's own pool, a run has ended when it returns.
func (b *bench) bind(p catalog.Primitive, w *workload.Workload) (func() error, error) {
	tensors := catalog.Tensors{}
	for _, buf := range w.Buffers() {
		x, err := dnn.WrapBytes(b.engine, w.Memory[buf.ID], catalog.Desc(workload.Plain(buf.Tensor)))
		if err == nil && buf.Layout == cases.AnyLayout {
			x, err = b.pack(p, buf.Arg, x)
		}
		if err != nil {
			return nil, fmt.Errorf("%v: %w", buf.ID, err)
		}
		tensors[buf.ID] = x
	}
	return p.Bind(b.stream, tensors)
}

// pack returns a copy of x in the layout that p chose for the argument.
func (b *bench) pack(p catalog.Primitive, arg string, x dnn.AnyTensor) (dnn.AnyTensor, error) {
	desc, err := p.Desc(arg)
	if err != nil {
		return nil, err
	}
	packed, err := dnn.WrapBytes(b.engine, workload.Alloc(desc.Bytes()), desc)
	if err != nil {
		return nil, err
	}
	r, err := reorder.New(b.engine, reorder.Config{Src: x.Desc(), Dst: desc})
	if err != nil {
		return nil, err
	}
	return packed, r.Run(b.stream, reorder.Args{Src: x, Dst: packed})
}

// compare runs both sides from the same contents of dst, and checks that they
// agree but for rounding.
func compare(w *workload.Workload, ours, theirs func() error) error {
	dst := w.Memory[workload.Dst]
	initial := bytes.Clone(dst)
	if err := ours(); err != nil {
		return err
	}
	got := bytes.Clone(dst)
	copy(dst, initial)
	if err := theirs(); err != nil {
		return err
	}
	t := w.Args[workload.Dst.Arg]
	if err := tolerance(t, dst).Compare(t, got, dst); err != nil {
		return fmt.Errorf("the output differs from oneDNN's: %w", err)
	}
	return nil
}

// tolerance allows a step of the output's type, and for floats the error of sums
// in another order, which is relative to the largest output.
func tolerance(t cases.Tensor, want []byte) cases.Want {
	if t.Type.Integer() {
		return cases.Want{Atol: 1, MaxDiffering: new(1 + t.Dims.Product()/100)}
	}
	largest := 0.0
	for _, v := range t.Type.Decode(want) {
		if v = math.Abs(v); v > largest && !math.IsInf(v, 0) {
			largest = v
		}
	}
	return cases.Want{Atol: 2e-5 * largest, Rtol: t.Type.Epsilon()}
}
