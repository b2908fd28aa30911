package cpu

import (
	"fmt"

	"github.com/dnngen/dnngen/backends/cpu/internal/schedule"
	"github.com/dnngen/dnngen/internal/driver"
	"github.com/dnngen/dnngen/internal/problem"
)

// generated is the implementation that schedules a formula's generated routines.
type generated struct{ device *device }

func (generated) Name() string { return "generated" }

func (g generated) Create(p *problem.Problem) (driver.Kernel, error) {
	if err := schedule.ChooseLayouts(p, g.device.kernels); err != nil {
		return nil, err
	}
	return &kernel{device: g.device, name: schedule.Name(p, g.device.kernels), dynamic: p.Dynamic()}, nil
}

type kernel struct {
	device  *device
	name    string
	dynamic bool
}

func (k *kernel) Name() string { return k.name }

func (k *kernel) NewLaunch(p *problem.Problem) (driver.Launch, error) {
	l := &launch{device: k.device, problem: p}
	if k.dynamic {
		return l, nil
	}
	_, err := l.planFor(k.device.threads)
	return l, err
}

// launch is a problem with its plan, which is built again when the sizes or the
// number of threads change.
type launch struct {
	device  *device
	problem *problem.Problem
	plan    schedule.Plan
	threads int // for which plan was built; 0 if it is stale

	frozen        *schedule.Plan
	frozenThreads int

	supplied int64 // the most scratch memory that the system was found to have
}

func (l *launch) Resized() { l.threads, l.frozenThreads = 0, 0 }

// build builds a plan, and refuses one whose workers would run out of memory.
func (l *launch) build(plan *schedule.Plan, p *problem.Problem, threads int) error {
	if err := plan.Build(p, l.device.kernels, threads); err != nil {
		return err
	}
	if bytes := plan.WorkerBytes(); bytes > l.supplied {
		if err := checkSupply(bytes); err != nil {
			return fmt.Errorf("%s: scratch memory: %w", p.Name, err)
		}
		l.supplied = bytes
	}
	return nil
}

// planFor returns a plan that is valid until l is next used.
func (l *launch) planFor(threads int) (*schedule.Plan, error) {
	if l.threads != threads {
		l.threads = 0
		if err := l.build(&l.plan, l.problem, threads); err != nil {
			return nil, err
		}
		l.threads = threads
	}
	return &l.plan, nil
}

// frozenPlanFor returns a plan that stays valid, for work that outlives its Submit.
func (l *launch) frozenPlanFor(threads int) (*schedule.Plan, error) {
	if l.frozenThreads != threads {
		plan := new(schedule.Plan)
		if err := l.build(plan, l.problem.Clone(), threads); err != nil {
			return nil, err
		}
		l.frozen, l.frozenThreads = plan, threads
	}
	return l.frozen, nil
}
