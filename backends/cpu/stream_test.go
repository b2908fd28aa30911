package cpu_test

import (
	"sync"
	"sync/atomic"
	"testing"

	"github.com/dnngen/dnngen/backends/cpu"
	rt "github.com/dnngen/dnngen/internal/runtest"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/runtime/kernel"
)

// large is a number of elements that makes several tasks.
const large = 1 << 17

func newEngine(t *testing.T) *dnn.Engine {
	return rt.CloseAtEnd(t, rt.Must(cpu.New(cpu.Options{Threads: 3})))
}

// doubler returns a primitive for dst = 2*x, of any length, whose routine calls hook.
func doubler(t *testing.T, e *dnn.Engine, hook func()) *kernel.Primitive {
	def := rt.Define(t, rt.Axpy(), func(*kernel.Call) { hook() })
	return rt.Must(def.New(e, rt.AxpyConfig(dnn.Dense(dnn.F32, dnn.Dynamic), 2)))
}

func nothing() {}

func ramp(e *dnn.Engine, n int) *dnn.Tensor[float32] { return rt.Must(dnn.Wrap(e, rt.Ramp(n, 1), n)) }

func inPlace(x dnn.AnyTensor) kernel.Args { return rt.Args(x, nil, x) }

// eachStream runs a test on every kind of stream, each with profiling.
func eachStream(t *testing.T, test func(*testing.T, *dnn.Engine, *dnn.Stream)) {
	for _, kind := range []string{"own", "none", "blocking", "eager", "lazy"} {
		for order, outOfOrder := range map[string]bool{"in order": false, "out of order": true} {
			t.Run(kind+"/"+order, func(t *testing.T) {
				e := newEngine(t)
				o := dnn.StreamOptions{OutOfOrder: outOfOrder, Profiling: true}
				switch kind {
				case "own":
					test(t, e, rt.Must(e.NewStream(o)))
				case "none":
					test(t, e, rt.Must(cpu.NewStreamWithOptions(e, nil, o)))
				default:
					pool := &userPool{threads: 4, async: kind != "blocking", lazy: kind == "lazy"}
					test(t, e, rt.Must(cpu.NewStreamWithOptions(e, pool, o)))
				}
			})
		}
	}
}

func TestEventsAndBarriersOrderWork(t *testing.T) {
	eachStream(t, func(t *testing.T, e *dnn.Engine, s *dnn.Stream) {
		p, x, y := doubler(t, e, nothing), ramp(e, large), ramp(e, large)
		event := rt.Must(p.Submit(s, inPlace(x)))
		event = rt.Must(s.Copy(y, x, event))
		rt.Must(s.Fill(x, 0, event))
		rt.Must(p.Submit(s, inPlace(y), event))
		rt.Must(s.Barrier())
		rt.OK(t, rt.Must(p.Submit(s, inPlace(y))).Wait())
		rt.WantData(t, x, rt.Ramp(large, 0)...)
		rt.WantData(t, y, rt.Ramp(large, 8)...)
	})
}

func TestQueuedRunsKeepTheirArguments(t *testing.T) {
	eachStream(t, func(t *testing.T, e *dnn.Engine, s *dnn.Stream) {
		p, x, view := doubler(t, e, nothing), ramp(e, 55), new(dnn.Tensor[float32])
		data := rt.Must(x.Data())
		for start, n := 0, 1; n <= 10; start, n = start+n, n+1 {
			rt.OK(t, dnn.SliceInto(view, x, 0, start, start+n))
			rt.OK(t, p.Run(s, inPlace(view)))
		}
		rt.OK(t, x.Close())
		rt.OK(t, s.Close())
		rt.WantData(t, rt.Must(dnn.Wrap(e, data, 55)), rt.Ramp(55, 2)...)
	})
}

func TestReadAndWriteFollowEarlierWork(t *testing.T) {
	eachStream(t, func(t *testing.T, e *dnn.Engine, s *dnn.Stream) {
		p, x, got := doubler(t, e, nothing), ramp(e, large), make([]float32, large)
		rt.OK(t, p.Run(s, inPlace(x)))
		rt.OK(t, dnn.Write(s, x, rt.Ramp(large, 3)))
		rt.OK(t, p.Run(s, inPlace(x)))
		rt.OK(t, dnn.Read(s, x, got))
		rt.WantData(t, rt.Must(dnn.Wrap(e, got, large)), rt.Ramp(large, 6)...)
	})
}

func TestErrorWhileRunning(t *testing.T) {
	eachStream(t, func(t *testing.T, e *dnn.Engine, s *dnn.Stream) {
		def, table := rt.Define(t, rt.Gather(), nil), rt.Must(dnn.Wrap(e, rt.Ramp(4, 1), 4, 1))
		pick := func(id int32) (*dnn.Tensor[float32], error) {
			y, err := kernel.Do[*dnn.Tensor[float32]](def, s, rt.Args(table, rt.Must(dnn.Wrap(e, []int32{id}, 1))), nil, nil)
			if err != nil {
				return nil, err
			}
			return y, s.Wait()
		}
		rt.WantError(t, rt.Err(pick(4)), dnn.ErrInvalidArgument, "pick: ")
		rt.WantData(t, rt.Must(pick(3)), 3)
		if records := rt.Must(s.Profile()); len(records) != 1 {
			t.Errorf("the profile is %v", records)
		}
	})
}

func TestPanicReachesTheCaller(t *testing.T) {
	eachStream(t, func(t *testing.T, e *dnn.Engine, s *dnn.Stream) {
		var broken atomic.Bool
		p := doubler(t, e, func() {
			if broken.Load() {
				panic("kernel")
			}
		})
		for _, n := range []int{1, large} {
			x := ramp(e, n)
			broken.Store(true)
			if got := rt.PanicOf(func() { t.Error("returned", p.Run(s, inPlace(x)), s.Wait()) }); got != "kernel" {
				t.Fatalf("recovered %v", got)
			}
			broken.Store(false)
			rt.OK(t, p.Run(s, inPlace(x)))
			rt.OK(t, s.Wait())
			rt.WantData(t, x, rt.Ramp(n, 2)...)
		}
	})
}

func TestProfile(t *testing.T) {
	eachStream(t, func(t *testing.T, e *dnn.Engine, s *dnn.Stream) {
		p := doubler(t, e, nothing)
		for _, runs := range []int{2, 0, 1} {
			for range runs {
				rt.OK(t, p.Run(s, inPlace(ramp(e, large))))
			}
			rt.Must(s.Barrier())
			records := rt.Must(s.Profile())
			if len(records) != runs {
				t.Fatalf("%d runs gave %v", runs, records)
			}
			for _, r := range records {
				if r.Primitive != "axpy" || r.Impl != p.Impl() || r.Duration <= 0 {
					t.Errorf("got %+v", r)
				}
			}
			rt.OK(t, s.ResetProfile())
		}
	})
	s := rt.Must(newEngine(t).NewStream(dnn.StreamOptions{}))
	rt.WantError(t, rt.Err(s.Profile()), dnn.ErrInvalidArgument, "without StreamOptions.Profiling")
	rt.WantError(t, s.ResetProfile(), dnn.ErrInvalidArgument, "without StreamOptions.Profiling")
}

func TestOutOfOrderRunsWhatIsReady(t *testing.T) {
	e := newEngine(t)
	s := rt.Must(e.NewStream(dnn.StreamOptions{OutOfOrder: true}))
	gate := make(chan struct{})
	held, free := doubler(t, e, func() { <-gate }), doubler(t, e, nothing)
	x, y, z := ramp(e, 3), ramp(e, 3), ramp(e, 3)

	first := rt.Must(held.Submit(s, inPlace(x)))
	second := rt.Must(free.Submit(s, rt.Args(x, nil, y), first))
	rt.OK(t, rt.Must(free.Submit(s, inPlace(z))).Wait())
	rt.WantData(t, y, 0, 1, 2)
	rt.WantData(t, z, 0, 2, 4)

	// Streams of this engine and of another wait for the event too.
	var wg sync.WaitGroup
	for _, other := range []*dnn.Engine{e, newEngine(t)} {
		wg.Go(func() {
			rt.Must(rt.Must(other.NewStream(dnn.StreamOptions{})).Barrier(second))
			rt.WantData(t, y, 0, 4, 8)
		})
	}
	close(gate)
	wg.Wait()
}

func TestFailedDependency(t *testing.T) {
	e := newEngine(t)
	s := rt.Must(e.NewStream(dnn.StreamOptions{OutOfOrder: true}))
	x := ramp(e, 2)
	failed := rt.Must(doubler(t, e, func() { panic("kernel") }).Submit(s, inPlace(x)))
	if err := rt.Must(s.Fill(x, 0, failed)).Wait(); err == nil || err.Error() != "a dependency failed: axpy: the kernel panicked: kernel" {
		t.Errorf("got %v", err)
	}
	if _, err := rt.Must(e.NewStream(dnn.StreamOptions{})).Fill(x, 0, failed); err == nil {
		t.Error("an in-order stream ran after a failed event")
	}
	rt.WantData(t, x, 0, 1)
	if got := rt.PanicOf(func() { t.Error("returned", s.Wait()) }); got != "kernel" {
		t.Errorf("recovered %v", got)
	}
}

func TestEngineCloseWaitsForWork(t *testing.T) {
	eachStream(t, func(t *testing.T, e *dnn.Engine, s *dnn.Stream) {
		p, data := doubler(t, e, nothing), rt.Ramp(large, 1)
		x := rt.Must(dnn.Wrap(e, data, large))
		rt.OK(t, p.Run(s, inPlace(x)))
		rt.OK(t, e.Close())
		rt.WantError(t, p.Run(s, inPlace(x)), dnn.ErrClosed, "axpy: the engine is closed")
		rt.WantData(t, rt.Must(dnn.Wrap(newEngine(t), data, large)), rt.Ramp(large, 2)...)
	})
}
