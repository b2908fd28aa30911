package gpu

import (
	"github.com/dnngen/dnngen/backends/internal/gpu/schedule"
	"github.com/dnngen/dnngen/internal/driver"
	"github.com/dnngen/dnngen/internal/problem"
)

// Implementations offers the one that builds kernels from a formula.
func (d *device) Implementations() []driver.Implementation {
	return []driver.Implementation{driver.Generated{
		Choose: func(p *problem.Problem) (string, error) {
			if err := schedule.ChooseLayouts(p); err != nil {
				return "", err
			}
			return schedule.Name(p), nil
		},
		Launch: func(p *problem.Problem) driver.Planner { return &launch{device: d, problem: p} },
	}}
}

// launch is a problem with its plans, which are made when first needed.
type launch struct {
	device             *device
	problem            *problem.Problem
	aligned, unaligned *plan
}

// plan is a schedule with what it needs on the device.
type plan struct {
	*schedule.Plan
	programs []*program // by launch
	table    *ref
}

// Plan builds the programs that runs on aligned tensors need.
func (l *launch) Plan() error {
	_, err := l.planFor(true)
	return err
}

func (l *launch) Resized() {
	for _, p := range [...]*plan{l.aligned, l.unaligned} {
		if p != nil && p.table != nil {
			_ = l.device.disown(p.table) // no run depends on the outcome
		}
	}
	l.aligned, l.unaligned = nil, nil
}

func (l *launch) planFor(aligned bool) (_ *plan, err error) {
	p := &l.unaligned
	if aligned {
		p = &l.aligned
	}
	if *p == nil {
		*p, err = l.device.newPlan(l.problem, aligned)
	}
	return *p, err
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
