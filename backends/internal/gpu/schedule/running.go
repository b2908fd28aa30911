package schedule

import (
	"slices"

	"github.com/dnngen/dnngen/backends/internal/gpu/ir"
	"github.com/dnngen/dnngen/internal/vector"
)

// A variance needs a mean, and a softmax's sum a maximum, which would take a pass
// through memory each. But these two sums can be taken about a centre that is known
// sooner, and be moved to the right one afterwards:
//
//	Σ (x - m)²   = Σ (x - c)² + n (c - m)²    where c is the mean of the n terms
//	Σ exp(x - m) = Σ exp(x - c) · exp(c - m)  where c is their maximum
//
// Such a sum follows the reduction of x from which m comes, and shares its pass.

// centred returns x and m if a reduction is one of the two sums, and else nil. Its
// leader is then a reduction of x by the given operation.
func centred(sum *expr) (x, m *expr, leader vector.Op) {
	term := sum.args[0]
	switch {
	case sum.math != vector.Add || term.kind != apply:
		return nil, nil, 0
	case term.math == vector.Mul && term.args[0] == term.args[1]:
		leader = vector.Add
	case term.math == vector.Exp:
		leader = vector.Max
	default:
		return nil, nil, 0
	}
	if d := term.args[0]; d.kind == apply && d.math == vector.Sub && d.typ == ir.F32 {
		return d.args[0], d.args[1], leader
	}
	return nil, nil, 0
}

// needsAny reports whether x needs any of some reductions.
func needsAny(x *expr, reductions []*expr) bool {
	return slices.ContainsFunc(reductionsIn(x), func(r *expr) bool { return slices.Contains(reductions, r) })
}

// leaderOf returns the position among some reductions of the one that sum follows, or -1.
func leaderOf(sum *expr, earlier []*expr) int {
	x, m, math := centred(sum)
	if x == nil || m.uses&sum.reduced != 0 || needsAny(x, earlier) {
		return -1
	}
	return slices.IndexFunc(earlier, func(r *expr) bool { return r.math == math && r.args[0] == x && needsAny(m, []*expr{r}) })
}

// together returns the first of some reductions, with those after it that can share its pass.
func together(list []*expr) []*expr {
	n := 1
	for n < len(list) && list[n].reduced == list[0].reduced && (leaderOf(list[n], list[:n]) >= 0 || !needsAny(list[n], list[:n])) {
		n++
	}
	return list[:n]
}

// A tally is one work-item's share of a reduction.
type tally interface {
	// add takes the terms at some steps.
	add(steps []step)
	// result is called once the reductions before this one have their values.
	result() lanes
}

// newTally returns one with so many lanes, for a frozen reduction that may follow another.
func (t *team) newTally(sum *expr, follows bool, width int) tally {
	if !follows {
		identity := t.Const(sum.typ, 0)
		if sum.typ == ir.F32 {
			identity = t.Float(sum.math.Identity())
		}
		return &plainTally{t, sum, t.variables(width, identity)}
	}
	x, m, leader := centred(sum)
	r := running{team: t, x: x, m: m, centre: t.variables(width, t.Float(leader.Identity())), total: t.variables(width, t.Float(0))}
	if leader == vector.Max {
		return &exponentials{r}
	}
	return &squares{r, t.Variable(t.Float(0))}
}

type plainTally struct {
	*team
	sum    *expr
	totals lanes
}

func (p *plainTally) add(steps []step) {
	for _, at := range steps {
		p.set(p.totals, p.ifLive(at, p.accumulate(p.sum, at.point, p.totals), p.get(p.totals)))
	}
}

func (p *plainTally) result() lanes { return p.get(p.totals) }

// running is a sum about the centre of the terms so far. Its lanes are variables.
type running struct {
	*team
	x, m          *expr
	centre, total lanes
}

// offset returns c - m.
func (r *running) offset() lanes { return r.combine(vector.Sub, r.get(r.centre), r.eval(r.m, r.row)) }

type exponentials struct{ running }

func (r *exponentials) add(steps []step) {
	least := r.Float(vector.Max.Identity())
	terms := make([]lanes, len(steps))
	for i, at := range steps {
		terms[i] = r.ifLive(at, r.eval(r.x, at.point), lanes{least})
	}
	for i := range r.centre {
		old := r.Get(r.centre[i])
		top := old
		for _, x := range terms {
			top = r.Op(ir.Fmax, top, x.at(i)) // a NaN reaches the total anyway
		}
		r.Set(r.centre[i], top)
		top = r.Op(ir.Select, r.Op(ir.Equal, top, least), r.Float(0), top)
		total := r.Op(ir.Mul, r.Get(r.total[i]), r.Op(ir.Exp, r.Op(ir.Sub, old, top)))
		for _, x := range terms {
			total = r.Op(ir.Add, total, r.Op(ir.Exp, r.Op(ir.Sub, x.at(i), top)))
		}
		r.Set(r.total[i], total)
	}
}

func (r *exponentials) result() lanes {
	offset := r.offset()
	return each(len(offset), func(i int) *ir.Value { return r.Op(ir.Mul, r.Get(r.total[i]), r.Op(ir.Exp, offset[i])) })
}

type squares struct {
	running
	count *ir.Value
}

// add is Welford's update for several terms at once. The first step is live.
func (r *squares) add(steps []step) {
	zero, count := r.Float(0), r.Get(r.count)
	isFirst, first, centre := r.Op(ir.Equal, count, zero), r.eval(r.x, steps[0].point), r.get(r.centre)
	for i := range centre {
		centre[i] = r.Op(ir.Select, isFirst, first.at(i), centre[i])
	}
	sums, totals := each(len(centre), func(int) *ir.Value { return zero }), r.get(r.total)
	for _, at := range steps {
		count = r.Op(ir.Add, count, r.ifLive(at, lanes{r.Float(1)}, lanes{zero})[0])
		x := r.eval(r.x, at.point)
		for i, d := range r.ifLive(at, r.combine(vector.Sub, each(len(centre), x.at), centre), lanes{zero}) {
			sums[i], totals[i] = r.Op(ir.Add, sums[i], d), r.Op(ir.Fma, d, d, totals[i])
		}
	}
	r.Set(r.count, count)
	weight := r.Op(ir.Div, r.Float(1), count)
	for i, sum := range sums {
		move := r.Op(ir.Mul, sum, weight)
		r.Set(r.centre[i], r.Op(ir.Add, centre[i], move))
		r.Set(r.total[i], r.Op(ir.Fma, r.Op(ir.Neg, sum), move, totals[i]))
	}
}

func (r *squares) result() lanes {
	offset := r.offset()
	return each(len(offset), func(i int) *ir.Value {
		return r.Op(ir.Fma, r.Op(ir.Mul, r.Get(r.count), offset[i]), offset[i], r.Get(r.total[i]))
	})
}
