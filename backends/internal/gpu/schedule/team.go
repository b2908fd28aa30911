package schedule

import (
	"github.com/dnngen/dnngen/backends/internal/gpu/ir"
	"github.com/dnngen/dnngen/internal/vector"
)

// team emits a sweep, as one member of a team sees it.
type team struct {
	*emitter
	*sweep
	row *point
	// member is the work-item's position in its team, whose members are spacing
	// apart in the group.
	member  *ir.Value
	spacing int
	// live is nil, or tells whether the team has a row. If not, it still meets barriers.
	live *ir.Value
	// exchange is where members leave their partial results.
	exchange *ir.Value
	// unrolled holds the points of the passes that have no loop.
	unrolled map[*pass][]step
}

// step is one of the points that a member of a team visits.
type step struct {
	*point
	live *ir.Value
}

func (s *sweep) emit(e *emitter) {
	t := &team{emitter: e, sweep: s, spacing: 1, unrolled: map[*pass][]step{}}
	perGroup := e.group / s.team
	var row *ir.Value
	if s.across {
		t.member, row = e.divideBy(e.item, perGroup)
		t.spacing = perGroup
	} else {
		row, t.member = e.divideBy(e.item, s.team)
	}
	typ := s.rows.count.typ
	index := e.Op(ir.Add, e.With(ir.Mul, e.Fit(e.GroupID(), typ), perGroup), e.Fit(row, typ))
	index = e.With(ir.Mul, index, s.rows.width)
	switch {
	case s.team == 1:
		e.If(e.Op(ir.Below, index, e.number(s.rows.count)), func() {
			t.row = e.enter(e.point(nil), s.rows, index)
			t.run()
		})
	case perGroup == 1:
		t.row = e.enter(e.point(nil), s.rows, index)
		t.run()
	default:
		t.row = e.point(nil)
		t.live = e.enterOrPass(t.row, s.rows, index)
		t.run()
	}
}

func (t *team) run() {
	for i, x := range t.reductions {
		t.row.values[x] = t.reduce(x, t.passes[i])
	}
	for i, s := range t.stores {
		p := t.passes[len(t.reductions)+i]
		if i > 0 && t.team > 1 && p != t.passes[len(t.reductions)+i-1] {
			// The members share this store out anew, and it may overwrite what the last one read.
			t.Barrier()
		}
		if len(p.spans) > 0 {
			t.visit(p, func(at step) { t.store(s, at.point, t.live) })
		} else if t.team > 1 {
			t.store(s, t.row, t.all(t.live, t.With(ir.Equal, t.member, 0)))
		} else {
			t.store(s, t.row, nil)
		}
	}
}

// visit emits body for each point of a pass that falls to the work-item.
func (t *team) visit(p *pass, body func(step)) {
	if p.steps == 0 {
		t.loop(t.row, p.spans, body)
		return
	}
	s := p.spans[0]
	for i := len(t.unrolled[p]); i < p.steps; i++ {
		at := t.point(t.row)
		live := t.enterOrPass(at, s, t.With(ir.Mul, t.With(ir.Add, t.member, i*t.team), s.width))
		t.unrolled[p] = append(t.unrolled[p], step{at, live})
	}
	for _, at := range t.unrolled[p] {
		body(at)
	}
}

func (t *team) loop(outer *point, spans []*span, body func(step)) {
	if len(spans) == 0 {
		body(step{point: outer})
		return
	}
	s := spans[0]
	first, stride, end := t.member, t.Int(t.team), t.number(s.count)
	if t.parts != nil {
		part := t.Fit(t.row.at[t.rows.loops[len(t.rows.loops)-1]][0], ir.I32)
		first, stride = t.Op(ir.Add, t.With(ir.Mul, part, t.team), first), t.With(ir.Mul, t.number(t.parts), t.team)
	}
	if t.live != nil {
		end = t.Op(ir.Select, t.live, end, t.Const(end.Type, 0))
	}
	t.For(t.With(ir.Mul, first, s.width), end, t.With(ir.Mul, stride, s.width), func(i *ir.Value) {
		at := t.point(outer)
		clear(at.live[:]) // a team without a row does not get here
		t.loop(t.enter(at, s, i), spans[1:], body)
	})
}

// reduce returns the result of a reduction, to every member.
func (t *team) reduce(x *expr, p *pass) lanes {
	identity := t.Const(x.typ, 0)
	if x.typ == ir.F32 {
		identity = t.Float(x.math.Identity())
	}
	totals := t.variables(max(t.rows.width, p.spans[len(p.spans)-1].width), identity)
	t.visit(p, func(at step) {
		next := t.accumulate(x, at.point, totals)
		if at.live != nil {
			before := t.get(totals)
			next = each(len(next), func(i int) *ir.Value { return t.Op(ir.Select, at.live, next[i], before[i]) })
		}
		t.set(totals, next)
	})
	results := t.get(totals)
	for len(results) > t.rows.width {
		half := len(results) / 2
		results = t.combine(x.math, results[:half], results[half:])
	}
	if t.team == 1 {
		return results
	}
	return t.gather(x.math, results)
}

// accumulate returns the totals with one more term each.
func (t *team) accumulate(x *expr, p *point, totals lanes) lanes {
	term := x.args[0]
	if x.math != vector.Add || term.kind != apply || term.math != vector.Mul {
		return t.combine(x.math, t.get(totals), t.eval(term, p))
	}
	a, b := t.eval(term.args[0], p), t.eval(term.args[1], p)
	return each(len(totals), func(i int) *ir.Value { return t.multiplyAdd(a.at(i), b.at(i), t.Get(totals[i])) })
}

func (e *emitter) multiplyAdd(a, b, c *ir.Value) *ir.Value {
	if c.Type == ir.F32 {
		return e.Op(ir.Fma, a, b, c)
	}
	return e.Op(ir.Add, e.Op(ir.Mul, a, b), c)
}

func (e *emitter) combine(math vector.Op, x, y lanes) lanes {
	return each(len(x), func(i int) *ir.Value { return e.apply(math, x[i], y.at(i)) })
}

// gather combines the members' results through local memory. In a large team, the
// first few members each combine a part of them first.
func (t *team) gather(math vector.Op, own lanes) lanes {
	const leaders = 16
	if t.exchange == nil {
		t.exchange = t.Shared(4 * t.group * len(own))
	} else {
		t.Barrier()
	}
	write := func(values lanes) {
		for i, v := range values {
			t.Store(t.exchange, t.With(ir.Add, t.item, i*t.group), v)
		}
	}
	// fold combines the results of count members, step apart, from the work-item first.
	fold := func(first *ir.Value, count, step int) lanes {
		read := func(item *ir.Value) lanes {
			return each(len(own), func(i int) *ir.Value { return t.Load(own[i].Type, 1, t.exchange, t.With(ir.Add, item, i*t.group))[0] })
		}
		totals := read(first)
		totals = each(len(own), func(i int) *ir.Value { return t.Variable(totals[i]) })
		t.For(t.Int(1), t.Int(count), t.Int(1), func(i *ir.Value) {
			t.set(totals, t.combine(math, t.get(totals), read(t.Op(ir.Add, first, t.With(ir.Mul, i, step*t.spacing)))))
		})
		return t.get(totals)
	}
	write(own)
	t.Barrier()
	if t.team > leaders {
		t.If(t.With(ir.Less, t.member, leaders), func() { write(fold(t.item, t.team/leaders, leaders)) })
		t.Barrier()
	}
	return fold(t.Op(ir.Sub, t.item, t.With(ir.Mul, t.member, t.spacing)), min(t.team, leaders), 1)
}
