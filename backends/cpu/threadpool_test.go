package cpu_test

import (
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dnngen/dnngen/backends/cpu"
	rt "github.com/dnngen/dnngen/internal/runtest"
	"github.com/dnngen/dnngen/runtime/dnn"
)

// userPool starts a goroutine for each call. If lazy, it instead makes the calls
// in Wait, last first.
type userPool struct {
	threads     int
	async, lazy bool
	inWorker    atomic.Bool
	broken      bool

	widths  []int
	waits   int
	queued  []func()
	running sync.WaitGroup
}

func (p *userPool) Threads() int   { return p.threads }
func (p *userPool) InWorker() bool { return p.inWorker.Load() }
func (p *userPool) Async() bool    { return p.async }

func (p *userPool) ParallelFor(n int, fn func(i, n int)) {
	if p.broken {
		panic("pool")
	}
	p.widths = append(p.widths, n)
	for i := range n {
		if p.lazy {
			p.queued = append(p.queued, func() { fn(i, n) })
		} else {
			p.running.Go(func() { fn(i, n) })
		}
	}
	if !p.async {
		p.running.Wait()
	}
}

func (p *userPool) Wait() {
	p.waits++
	for _, call := range slices.Backward(p.queued) {
		call()
	}
	p.queued = nil
	p.running.Wait()
}

func TestPoolIsHandedBack(t *testing.T) {
	e := newEngine(t)
	for _, pool := range []cpu.ThreadPool{nil, &userPool{threads: 2}, &userPool{threads: 2, async: true}} {
		if got := cpu.PoolOf(rt.Must(cpu.NewStream(e, pool))); got != pool {
			t.Errorf("got %v, want %v", got, pool)
		}
	}
	if cpu.PoolOf(nil) != nil || cpu.PoolOf(rt.Must(e.NewStream(dnn.StreamOptions{OutOfOrder: true}))) != nil {
		t.Error("a stream that borrows no pool has one")
	}
}

func TestAsyncPoolRunsLaterAndAlone(t *testing.T) {
	e, pool := newEngine(t), &userPool{threads: 2, async: true, lazy: true}
	s := rt.Must(cpu.NewStream(e, pool))
	before := runtime.NumGoroutine()
	p, x := doubler(t, e, nothing), ramp(e, large)
	for range 3 {
		rt.OK(t, p.Run(s, inPlace(x)))
	}
	rt.WantData(t, x, rt.Ramp(large, 1)...)
	rt.OK(t, s.Wait())
	rt.WantData(t, x, rt.Ramp(large, 8)...)
	rt.OK(t, s.Close())
	if started := runtime.NumGoroutine() - before; started > 0 || pool.waits != 1 || !slices.Equal(pool.widths, []int{2, 2, 2}) {
		t.Errorf("%d goroutines started; the pool had %d waits and calls of %v", started, pool.waits, pool.widths)
	}
}

func TestEveryBorrowedThreadWorks(t *testing.T) {
	e := newEngine(t)
	for _, async := range []bool{false, true} {
		var calls atomic.Int32
		both := make(chan struct{})
		p := doubler(t, e, func() {
			if calls.Add(1) == 2 {
				close(both)
			}
			<-both
		})
		s, x := rt.Must(cpu.NewStream(e, &userPool{threads: 2, async: async})), ramp(e, large)
		rt.OK(t, p.Run(s, inPlace(x)))
		rt.OK(t, s.Wait())
		rt.WantData(t, x, rt.Ramp(large, 2)...)
	}
}

func TestCallFromAWorkerIsSerial(t *testing.T) {
	e := newEngine(t)
	for _, async := range []bool{false, true} {
		pool := &userPool{threads: 2, async: async, lazy: async}
		s, p, x := rt.Must(cpu.NewStream(e, pool)), doubler(t, e, nothing), ramp(e, large)
		rt.OK(t, p.Run(s, inPlace(x)))
		pool.inWorker.Store(true)
		rt.OK(t, p.Run(s, inPlace(x)))
		rt.WantData(t, x, rt.Ramp(large, 4)...)
		rt.OK(t, s.Wait())
		if len(pool.widths) != 1 || pool.waits != 0 {
			t.Errorf("async %v: the pool had %d waits and calls of %v", async, pool.waits, pool.widths)
		}
	}
}

func TestPanicOfThePool(t *testing.T) {
	e := newEngine(t)
	for _, async := range []bool{false, true} {
		pool := &userPool{threads: 2, async: async, broken: true}
		s, p, x := rt.Must(cpu.NewStream(e, pool)), doubler(t, e, nothing), ramp(e, large)
		if got := rt.PanicOf(func() { t.Error("returned", p.Run(s, inPlace(x))) }); got != "pool" {
			t.Errorf("recovered %v", got)
		}
		pool.broken = false
		rt.OK(t, p.Run(s, inPlace(x)))
		rt.OK(t, s.Wait())
		rt.WantData(t, x, rt.Ramp(large, 2)...)
	}
}

// inTurn is a pool that allocates nothing.
type inTurn struct{ userPool }

func (*inTurn) ParallelFor(n int, fn func(i, n int)) {
	for i := range n {
		fn(i, n)
	}
}

func TestReplanningForAPoolDoesNotAllocate(t *testing.T) {
	e := newEngine(t)
	streams := []*dnn.Stream{rt.Must(cpu.NewStream(e, nil)), rt.Must(cpu.NewStream(e, &inTurn{userPool{threads: 8}}))}
	p, x := doubler(t, e, nothing), ramp(e, large)
	args := inPlace(x)
	n := testing.AllocsPerRun(2, func() {
		for _, s := range streams {
			rt.OK(t, p.Run(s, args))
		}
	})
	if n != 0 {
		t.Errorf("%v allocations", n)
	}
	rt.WantData(t, x, rt.Ramp(large, 64)...)
}
