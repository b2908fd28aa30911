package gpu

import (
	"slices"

	"github.com/dnngen/dnngen/backends/internal/gpu/schedule"
	"github.com/dnngen/dnngen/internal/driver"
	"github.com/dnngen/dnngen/internal/problem"
)

// Implementations offers the one that builds kernels from a formula.
func (d *device) Implementations() []driver.Implementation {
	return []driver.Implementation{driver.Generated{
		Choose: func(p *problem.Problem) (string, error) {
			if err := schedule.ChooseLayouts(p, d.info.Limits); err != nil {
				return "", err
			}
			return schedule.Name(p), nil
		},
		Launch: func(p *problem.Problem) driver.Planner { return &launch{device: d, problem: p} },
	}}
}

// maxPlans is the most plans that a launch keeps, so that dynamic sizes which come
// again, such as a server's batches, are not planned again.
const maxPlans = 64

// launch is a problem with its plans, which are made when first needed.
type launch struct {
	device  *device
	problem *problem.Problem
	sizes   []int   // the dimensions and strides of the slots; empty until a run needs them
	plans   []*plan // the one used last comes first
}

// plan is a schedule with what it needs on the device.
type plan struct {
	*schedule.Plan
	sizes    []int
	aligned  bool
	programs []*program // by launch
	table    *ref
}

// Plan builds the programs that runs on aligned tensors need.
func (l *launch) Plan() error {
	_, err := l.planFor(true)
	return err
}

func (l *launch) Resized() { l.sizes = l.sizes[:0] }

func (l *launch) planFor(aligned bool) (*plan, error) {
	if len(l.sizes) > 0 && l.plans[0].aligned == aligned {
		return l.plans[0], nil
	}
	sizes := l.sizes[:0]
	for i := range l.problem.Slots {
		desc := &l.problem.Slots[i].Desc
		for d, n := range desc.Dims() {
			sizes = append(sizes, n, desc.Stride(d))
		}
	}
	l.sizes = sizes[:0]
	i := slices.IndexFunc(l.plans, func(p *plan) bool { return p.aligned == aligned && slices.Equal(p.sizes, sizes) })
	if i < 0 {
		p, err := l.device.newPlan(l.problem, aligned)
		if err != nil {
			return nil, err
		}
		p.sizes, p.aligned = slices.Clone(sizes), aligned
		if len(l.plans) == maxPlans {
			l.dropOldest()
		}
		i, l.plans = len(l.plans), append(l.plans, p)
	}
	p := l.plans[i]
	copy(l.plans[1:], l.plans[:i])
	l.plans[0], l.sizes = p, sizes
	return p, nil
}

func (l *launch) dropOldest() {
	last := len(l.plans) - 1
	if table := l.plans[last].table; table != nil {
		_ = l.device.disown(table) // no run depends on the outcome
	}
	l.plans = l.plans[:last]
}

func (d *device) newPlan(problem *problem.Problem, aligned bool) (*plan, error) {
	scheduled, err := schedule.New(problem, d.info.Limits, aligned)
	if err != nil {
		return nil, err
	}
	p := &plan{Plan: scheduled, programs: make([]*program, len(scheduled.Launches))}
	for i := range p.programs {
		if p.programs[i], err = d.program(&p.Launches[i]); err != nil {
			return nil, err
		}
		p.Launches[i].Built()
	}
	if len(p.Table) == 0 {
		return p, nil
	}
	p.table, err = d.alloc(len(p.Table), func(q Queue, m Memory) error { return q.Write(m, 0, p.Table) })
	if err == nil {
		err = own(d, p, p.table)
	}
	if err != nil {
		return nil, err
	}
	p.Table = nil
	return p, nil
}

// allAligned reports whether a run's memory suits a plan with vector accesses.
func allAligned(memory []driver.Memory) bool {
	var bits uintptr
	for i := range memory {
		if m := &memory[i]; m.Bytes > 0 {
			_, start := m.Handle.Place()
			bits |= start | uintptr(m.Offset)
		}
	}
	return bits%schedule.Alignment == 0
}
