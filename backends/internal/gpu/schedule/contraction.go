package schedule

import (
	"slices"

	"github.com/dnngen/dnngen/backends/internal/gpu/ir"
	"github.com/dnngen/dnngen/internal/formula"
)

// contraction is a frozen kernel for C[m, n] = sum over k of A[m, k] * B[k, n], where
// m, n and k each stand for any number of loops. A group computes one tile of C. At
// each step it evaluates a panel of each factor into local memory, whatever the
// factor's layout, type and guards, which is how a convolution needs no im2col. The
// store's expression, post-ops and all, is applied to the sums in registers.
type contraction struct {
	grid
	tile
	terms *span
	// a belongs to the rows, and b to the columns.
	a, b factor
	sum  *expr
	out  store
}

// tile is the part of C that a group computes, from depth terms at a time. Each
// work-item has a square of cell rows and columns, in runs of 4.
type tile struct{ side, depth, cell int }

// tiles lists the choices, the fastest first.
var tiles = []tile{{128, 16, 8}, {128, 8, 8}, {64, 16, 4}, {32, 8, 4}}

func (t tile) group() int { return t.side / t.cell * (t.side / t.cell) }

// pitch returns the length of a row of a panel, which is padded to spread its
// columns over the banks.
func (t tile) pitch() int { return t.side + 4 }

// panelBytes returns the size of the two panels of one factor: one is filled while
// the other is used.
func (t tile) panelBytes() int { return 2 * 4 * t.depth * t.pitch() }

func (t tile) fits(l Limits) bool { return t.group() <= l.Group && 2*t.panelBytes() <= l.LocalBytes }

// factor is A or B.
type factor struct {
	value *expr
	// deep says that neighbouring work-items fetch neighbouring terms, rather than
	// neighbouring rows or columns.
	deep bool
}

// sides returns the loops of a contraction's result that only its first factor
// depends on, and those that only its second does.
func sides(x *expr) (first, second formula.Set) {
	a, b := x.factors[0].uses, x.factors[1].uses
	return x.uses & a &^ b, x.uses & b &^ a
}

// tiled reports whether a reduction gains from tiles. A thin one runs as a sweep.
func (b *box) tiled(x *expr) bool {
	const leastSide, leastWork = 4, 1 << 15
	if x.factors == nil || !tiles[len(tiles)-1].fits(b.limits) {
		return false
	}
	m, n := sides(x)
	return min(b.volume(m), b.volume(n), b.volume(x.reduced)) >= leastSide && b.volume(m)*b.volume(n) >= 256 &&
		b.volume(x.uses|x.reduced) >= leastWork
}

// chooseTile returns the fastest tile that wastes little, and of which there are
// enough for all compute units.
func (k *kernel) chooseTile(m, n, batch int) tile {
	for _, t := range tiles {
		count := float64(ceilDiv(m, t.side)) * float64(ceilDiv(n, t.side))
		used := float64(m) * float64(n) / (count * float64(t.side*t.side))
		if t.fits(k.limits) && used > 0.6 && count*float64(batch) >= 0.9*float64(k.limits.Units) && (!k.limits.CPU || t.cell == 4) {
			return t
		}
	}
	return tiles[len(tiles)-1]
}

// loadsOf returns the kernel's accesses that x makes.
func (k *kernel) loadsOf(x *expr) []*expr {
	parts := map[*expr]bool{}
	walk(func(part *expr) { parts[part] = true }, x)
	return slices.DeleteFunc(slices.Clone(k.accesses), func(a *expr) bool { return !parts[a] })
}

func (b *box) addContraction(out store, sum *expr) {
	k := b.newKernel([]store{out})
	target := []*expr{out.to}
	m, n := sides(sum)
	first, second := sum.factors[0], sum.factors[1]
	if distance(target, k.order(m, target)[0]) < distance(target, k.order(n, target)[0]) {
		m, n, first, second = n, m, second, first
	}
	loads := [...][]*expr{k.loadsOf(first), k.loadsOf(second)}
	rows, cols, rest := k.order(m, loads[0]), k.order(n, target), k.order(sum.uses&^m&^n, target)
	terms := k.order(sum.reduced, loads[0])
	if distance(loads[0], terms[0]) > 1 {
		terms = k.order(sum.reduced, loads[1])
	}
	deep := func(loads []*expr, own int) bool {
		along, across := distance(loads, terms[0]), distance(loads, own)
		return along < across && (k.extent[terms[0]] >= 8 || across > 4)
	}

	t := k.chooseTile(k.count(m), k.count(n), k.count(setOf(rest)))
	f := k.freeze("contraction", t.group(), 4, k.wholeVectors(rows, cols, terms))
	f.fix(t.side, t.depth, t.cell)
	g, groups := f.grid(cols, rows, rest, t.side, t.side)
	c := &contraction{grid: g, tile: t, terms: f.span(terms, true)}
	c.a = factor{f.root(first), f.flag(deep(loads[0], rows[0]))}
	c.b = factor{f.root(second), f.flag(deep(loads[1], cols[0]))}
	// The terms are the factors' business, so the frozen sum has none.
	c.sum = f.record(&expr{kind: reduction, typ: sum.typ, uses: f.set(sum.uses), risky: true})
	f.frozen[sum] = c.sum
	c.out = f.store(out)
	f.finish(c, groups)
}

// panel is what one work-item does to bring a factor into local memory.
type panel struct {
	factor
	memory *ir.Value
	width  int
	// For each vector that the work-item fetches: its point in the rows or columns,
	// its term within the step, and its place in the panel.
	own          []step
	term, offset lanes
}

func (c *contraction) newPanel(e *emitter, f factor, p *point, own *span, first *ir.Value) *panel {
	n := &panel{factor: f, memory: e.Shared(c.panelBytes()), width: own.width}
	length, ownWidth := c.side, own.width
	if f.deep {
		n.width, length, ownWidth = c.terms.width, c.depth, 1
	}
	line, along := e.divideBy(e.With(ir.Mul, e.item, n.width), length)
	lines := e.group * n.width / length
	for i := range c.side * c.depth / (e.group * n.width) {
		at, term := along, e.With(ir.Add, line, i*lines)
		if f.deep {
			at, term = term, at
		}
		if f.deep || i == 0 {
			n.own = append(n.own, e.reach(p, own, first, at, ownWidth))
		} else {
			n.own = append(n.own, n.own[0])
		}
		n.term, n.offset = append(n.term, term), append(n.offset, e.Op(ir.Add, e.With(ir.Mul, term, c.pitch()), at))
	}
	return n
}

// fetch evaluates the work-item's part of the panel whose first term is given, and
// returns a function that stores it in one half of the local memory.
func (c *contraction) fetch(e *emitter, n *panel, first *ir.Value) (store func(half *ir.Value)) {
	width := 1
	if n.deep {
		width = n.width
	}
	values, live := make([]lanes, len(n.own)), make(lanes, len(n.own))
	for i, own := range n.own {
		at := e.reach(own.point, c.terms, first, n.term[i], width)
		values[i], live[i] = e.eval(n.value, at.point), at.live
	}
	return func(half *ir.Value) {
		for i, offset := range n.offset {
			offset = e.Op(ir.Add, half, offset)
			v := each(n.width, func(lane int) *ir.Value { return e.Op(ir.Select, live[i], values[i].at(lane), e.Const(c.sum.typ, 0)) })
			if !n.deep {
				e.Store(n.memory, offset, v...)
				continue
			}
			for lane := range v {
				e.Store(n.memory, e.With(ir.Add, offset, lane*c.pitch()), v[lane])
			}
		}
	}
}

func (c *contraction) emit(e *emitter) {
	p, firstCol, firstRow := e.locate(&c.grid, c.side, c.side)
	a, b := c.newPanel(e, c.a, p, c.rows, firstRow), c.newPanel(e, c.b, p, c.cols, firstCol)
	row, col := e.divideBy(e.item, c.side/c.cell)
	row, col = e.With(ir.Mul, row, 4), e.With(ir.Mul, col, 4)
	sums := e.variables(c.cell*c.cell, e.Const(c.sum.typ, 0))
	half, count := e.Variable(e.Int(0)), e.number(c.terms.count)
	// Each step fetches one panel and multiplies the one before, so there is one more
	// step than there are panels.
	e.For(e.Int(0), e.With(ir.Add, count, c.depth), e.Int(c.depth), func(first *ir.Value) {
		storeA, storeB := c.fetch(e, a, first), c.fetch(e, b, first)
		used := e.Get(half)
		e.If(e.With(ir.NotEqual, first, 0), func() {
			c.multiply(e, sums, a.memory, e.Op(ir.Add, used, row), b.memory, e.Op(ir.Add, used, col))
		})
		filled := e.With(ir.Xor, used, c.depth*c.pitch())
		storeA(filled)
		storeB(filled)
		e.Set(half, filled)
		e.Barrier()
	})
	c.finish(e, p, e.get(sums), e.Op(ir.Add, firstRow, e.Fit(row, firstRow.Type)), e.Op(ir.Add, firstCol, e.Fit(col, firstCol.Type)))
}

// runs returns the distance between the runs of a work-item's rows or columns.
func (t tile) runs() int { return t.side * 4 / t.cell }

// multiply adds the products of two panels to the work-item's sums.
func (c *contraction) multiply(e *emitter, sums lanes, a, row, b, col *ir.Value) {
	unrolled := 4
	if c.cell > 4 {
		unrolled = c.depth
	}
	read := func(memory, offset *ir.Value) (values lanes) {
		for run := range c.cell / 4 {
			values = append(values, e.Load(c.sum.typ, 4, memory, e.With(ir.Add, offset, run*c.runs()))...)
		}
		return values
	}
	e.Repeat(c.depth/unrolled, func(i *ir.Value) {
		totals := e.get(sums)
		for k := range unrolled {
			term := e.With(ir.Add, e.With(ir.Mul, i, unrolled*c.pitch()), k*c.pitch())
			x, y := read(a, e.Op(ir.Add, row, term)), read(b, e.Op(ir.Add, col, term))
			for j := range totals {
				totals[j] = e.multiplyAdd(x[j/c.cell], y[j%c.cell], totals[j])
			}
		}
		e.set(sums, totals)
	})
}

// finish stores the work-item's sums. It picks each in a loop, so that the kernel
// holds one copy of the post-ops.
func (c *contraction) finish(e *emitter, p *point, sums lanes, firstRow, firstCol *ir.Value) {
	pick := func(values lanes, i *ir.Value, n int) lanes {
		picked := values[:n]
		for j := 1; j < len(values)/n; j++ {
			is, before := e.With(ir.Equal, i, j), picked
			picked = each(n, func(lane int) *ir.Value { return e.Op(ir.Select, is, values[j*n+lane], before[lane]) })
		}
		return picked
	}
	place := func(i *ir.Value) *ir.Value {
		run, within := e.divideBy(i, 4)
		return e.Op(ir.Add, e.With(ir.Mul, run, c.runs()), within)
	}
	width := c.cols.width
	e.Repeat(c.cell, func(i *ir.Value) {
		row, line := e.reach(p, c.rows, firstRow, place(i), 1), pick(sums, i, c.cell)
		e.Repeat(c.cell/width, func(j *ir.Value) {
			at := e.reach(row.point, c.cols, firstCol, place(e.With(ir.Mul, j, width)), width)
			at.values[c.sum] = pick(line, j, width)
			e.store(c.out, at.point, nil)
		})
	})
}
