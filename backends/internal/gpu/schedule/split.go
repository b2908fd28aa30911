package schedule

import (
	"slices"

	"github.com/dnngen/dnngen/backends/internal/gpu/ir"
	"github.com/dnngen/dnngen/internal/formula"
	"github.com/dnngen/dnngen/internal/vector"
)

// split makes some stores whose reductions have few results and many terms: several
// groups each reduce a part of the terms, and a second kernel the parts.
func (b *box) split(stores []store, all []*expr, parts int) {
	b.size[partLoop] = parts
	rows := all[0].uses
	for len(all) > 0 {
		batch := together(all[:min(len(all), storesPerKernel/2)])
		b.addPartials(batch)
		// The last second kernel makes the stores too, unless they are larger than its results.
		if all = all[len(batch):]; len(all) > 0 || slices.ContainsFunc(stores, func(s store) bool { return s.loops != rows }) {
			b.precompute(batch)
		}
	}
	b.fuse(stores)
}

// addPartials adds the launch that reduces the parts of some reductions, in one pass, and
// makes each a reduction of its partial results.
func (b *box) addPartials(batch []*expr) {
	var partials []*expr
	var stores []store
	// partial returns a reduction of each part, like x but of the given term, and the
	// value that the next kernel loads for it.
	partial := func(x, term *expr) (now, later *expr) {
		p := *x
		p.args, p.uses = []*expr{term}, x.uses|formula.Only(partLoop)
		s := b.keep(&p)
		partials, stores = append(partials, &p), append(stores, s)
		return &p, decoded(s.to.format, x.typ, s.to)
	}
	now, later := make([]*expr, len(batch)), make([]*expr, len(batch))
	for i, sum := range batch {
		leader := leaderOf(sum, batch[:i])
		if leader < 0 {
			now[i], later[i] = partial(sum, sum.args[0])
			continue
		}
		x, m, math := centred(sum)
		if math == vector.Max {
			centre := choose(compute(vector.Equal, now[leader], real32(constant, math.Identity())), zero(ir.F32), now[leader])
			_, total := partial(sum, compute(vector.Exp, compute(vector.Sub, x, centre)))
			later[i] = compute(vector.Mul, total, compute(vector.Exp, compute(vector.Sub, later[leader], m)))
			continue
		}
		one := real32(constant, 1)
		distance := func(from, total, count *expr) *expr { // a part may be empty
			d := compute(vector.Sub, from, compute(vector.Div, total, compute(vector.Max, count, one)))
			return compute(vector.Mul, d, d)
		}
		countNow, count := partial(sum, one)
		_, total := partial(sum, distance(x, now[leader], countNow))
		later[i] = compute(vector.Add, total, compute(vector.Mul, count, distance(m, later[leader], count)))
	}
	k := b.newKernel(stores)
	k.addSweep(k.shapeSweep(partials[0].uses, partials), partials)
	for i, sum := range batch {
		sum.overParts(later[i])
	}
}

// overParts makes a reduction one of its partial results.
func (x *expr) overParts(partial *expr) {
	x.args, x.reduced, x.factors = []*expr{partial}, formula.Only(partLoop), nil
}
