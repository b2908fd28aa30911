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
	"github.com/dnngen/dnngen/tests/bench/internal/results"
	"github.com/dnngen/dnngen/tests/bench/internal/workload"
	"github.com/dnngen/dnngen/tests/internal/cases"
	"github.com/dnngen/dnngen/tests/internal/catalog"
)

// timeCases times the cases beside oneDNN.
func (b *bench) timeCases() (err error) {
	var library *onednn.Library
	if b.onednn != "" {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if library, err = onednn.Open(b.onednn, b.threads); err != nil {
			return err
		}
		defer library.Close()
	}
	if err := b.printHeading("oneDNN"); err != nil {
		return err
	}
	return b.eachCase(func(c *cases.Case) error {
		p, err := b.prepare(c)
		if err != nil {
			return err
		}
		if library == nil {
			return b.contest(p.contender)
		}
		peer, err := library.New(p.Workload)
		if errors.Is(err, onednn.ErrUnimplemented) {
			return b.contest(p.contender)
		} else if err != nil {
			return err
		}
		defer peer.Close()
		if err := compare(p.Workload, p.run, peer.Run); err != nil {
			return fmt.Errorf("oneDNN: %w", err)
		}
		return b.contest(p.contender, contender{impl: peer.Impl(), run: peer.Run, locked: true})
	})
}

// A contender is one side of a contest.
type contender struct {
	name, impl string // the problem's name, and what solves it
	run        func() error
	locked     bool // see timer
}

// contest times the contenders in turns, and prints a timing for each peer, or
// one for ours alone.
func (b *bench) contest(ours contender, peers ...contender) error {
	timers := []*timer{newTimer(ours.run)}
	for _, peer := range peers {
		t := newTimer(peer.run)
		t.locked, timers = peer.locked, append(timers, t)
	}
	if err := interleave(b.rounds, timers...); err != nil {
		return err
	}
	t := results.Timing{Name: ours.name, Threads: b.threads, Impl: ours.impl, Ns: timers[0].best}
	if len(peers) == 0 {
		return b.printTiming(t)
	}
	for i, peer := range peers {
		if err := b.printTiming(t.Beside(peer.impl, timers[1+i].best)); err != nil {
			return err
		}
	}
	return nil
}

// A problem is a case that is ready to run on dnngen.
type problem struct {
	*workload.Workload
	contender
}

func (b *bench) prepare(c *cases.Case) (problem, error) {
	p, err := catalog.New(b.engine, c)
	if err != nil {
		return problem{}, err
	}
	w, err := workload.New(c)
	if err != nil {
		return problem{}, err
	}
	run, err := b.bind(p, w)
	return problem{w, contender{name: c.Name, impl: p.Impl(), run: run}}, err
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
		return fmt.Errorf("the outputs differ: %w", err)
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
