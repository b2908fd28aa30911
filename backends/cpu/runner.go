package cpu

import (
	"fmt"
	"sync/atomic"
	"unsafe"

	"github.com/dnngen/dnngen/backends/cpu/internal/pool"
	"github.com/dnngen/dnngen/backends/cpu/internal/schedule"
	"github.com/dnngen/dnngen/backends/internal/hostmem"
)

// runner executes one work at a time, and holds the memory that this needs.
type runner struct {
	work work
	step int
	run  runID

	// Tasks are spread over pool, or else over borrowed, or else not at all.
	pool        *pool.Pool
	borrowed    ThreadPool
	parallelFor func(int, func(i, n int)) // of borrowed
	threads     int
	job         *pool.Job

	own         scratch    // of worker 0
	others      []*scratch // by worker, made on demand
	ownsOthers  bool       // they are not those of the engine's pool
	shared      unsafe.Pointer
	sharedBytes int

	inner inner
}

// runID is unique to one run of one runner.
type runID struct{ runner, run uint64 }

var runnerCount atomic.Uint64

// scratch is the memory of one worker, and the run that last used it.
type scratch struct {
	run    runID
	worker schedule.Worker
}

func (s *scratch) forget() {
	if s != nil {
		s.worker.Forget()
	}
}

func newRunner(threads int, others []*scratch) *runner {
	return &runner{run: runID{runner: runnerCount.Add(1)}, threads: threads, others: others}
}

// newBorrowingRunner returns a runner for the threads of a borrowed pool, and a caller.
func newBorrowingRunner(threads int) *runner {
	r := newRunner(threads, make([]*scratch, threads+1))
	r.ownsOthers = true
	return r
}

// execute runs r.work, and empties it.
func (r *runner) execute() error {
	if body := r.work.body; body != nil {
		r.work.empty()
		return r.group(body)
	}
	defer r.end()
	r.run.run++
	if plan := r.work.plan; plan != nil && plan.SharedBytes() > r.sharedBytes {
		if err := r.growShared(plan.SharedBytes()); err != nil {
			return err
		}
	}
	for step := range r.work.steps() {
		r.step = step
		var err error
		if tasks := r.work.tasks(step); tasks == 1 {
			err = r.Task(0, 0)
		} else {
			err = r.spread(r, tasks)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// end empties r.work. The workers of the engine's pool forget it when they fall idle.
func (r *runner) end() {
	if r.work.large {
		r.own.forget()
		if r.ownsOthers {
			for _, s := range r.others {
				s.forget()
			}
		}
	}
	r.work.empty()
}

// growShared leaves room to spare, so that sizes which rise from run to run seldom
// allocate.
func (r *runner) growShared(bytes int) error {
	bytes = max(bytes, r.sharedBytes+r.sharedBytes/2)
	shared, err := hostmem.Alloc(bytes, hostmem.CacheLine)
	if err != nil {
		return fmt.Errorf("scratch memory: %w", err)
	}
	r.shared, r.sharedBytes = shared, bytes
	return nil
}

func (r *runner) spread(work pool.Work, tasks int) error {
	if r.threads == 1 || r.pool == nil && (r.borrowed == nil || r.borrowed.InWorker()) {
		return pool.Serial(work, tasks)
	}
	if r.job == nil {
		r.job = pool.NewJob(r.threads)
	}
	if r.pool != nil {
		return r.pool.Run(r.job, work, tasks)
	}
	return r.job.RunOn(r.parallelFor, work, tasks)
}

// Task implements pool.Work.
func (r *runner) Task(worker, task int) error {
	if r.work.plan == nil {
		r.work.move(task)
		return nil
	}
	s := &r.own
	if worker > 0 {
		if r.others[worker] == nil {
			r.others[worker] = new(scratch)
		}
		s = r.others[worker]
	}
	if s.run != r.run {
		s.run = r.run
		s.worker.Reset()
	}
	return s.worker.Run(r.work.plan, r.step, task, r.work.slots, r.shared)
}
