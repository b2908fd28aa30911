package schedule

import (
	"cmp"
	"slices"

	"github.com/dnngen/dnngen/backends/cpu/internal/simd"
	"github.com/dnngen/dnngen/internal/formula"
	"github.com/dnngen/dnngen/internal/lower"
)

// A correlation is a contraction whose windows have many taps and few outputs, as
// in the gradient of a convolution's weights. Its runs of terms go along the taps,
// so A is packed with those adjacent. A tile has every output of the windows that
// its box has, for some rows and columns.

// Limits of a correlation. Past them a stage is an ordinary contraction.
const (
	maxLags       = 8
	maxLagOutputs = 4096
)

// lag is a reduced loop of a correlation. One that has no window of its own has a
// window with one output, and no tap outside.
type lag struct {
	window
	// An output reads the positions that the one period before it reads, shift taps
	// sooner. So the two can share a packed copy.
	period, shift int
	// chunk is the number of taps in a block.
	chunk int
	// byTaps says that rows are classed by the taps that they share, and not by their
	// outputs. That gives a class more rows, and a row several classes.
	byTaps bool
}

// findCorrelation returns a stage's first input with the windows that it has as a
// correlation, or nil if it is none. It must run before loops merge.
func (b *builder) findCorrelation(s *stage) *factor {
	if s.source.Class != lower.Contraction || s.reduced == 0 || len(s.guards) > s.firstGuards {
		return nil
	}
	first, second := s.main.inputs[0], s.main.inputs[1]
	if first.home != inSlot || second.home != inSlot || small(first.typ) && small(second.typ) ||
		s.kept&second.allUses()&^first.allUses() == 0 {
		return nil
	}
	// The terms that lie closest in B must be those along which the formula slides A.
	var slid, seen, shared formula.Set
	for d := range first.dims {
		dim := &first.dims[d]
		if e := dim.expr; e != nil && e.Free&s.source.Reduced != 0 && e.Free&s.source.Loops&^s.source.Inputs[1].Free != 0 {
			slid |= dim.uses
		}
		shared, seen = shared|seen&dim.uses, seen|dim.uses
	}
	nearest := b.best(s.reduced, func(loop int) int {
		step, _ := b.step(second, loop)
		return -step
	})
	outputs, rows := volume(b.size, slid&s.kept), volume(b.size, s.kept&seen&^slid&^second.allUses())
	fewOutputs := outputs < volume(b.size, slid&s.reduced) || outputs < float64(4*b.kernels.MR) && rows >= outputs
	if !slid.Has(nearest) || !fewOutputs || outputs > maxLagOutputs {
		return nil
	}
	f := factor{access: first}
	for d := range first.dims {
		dim := &first.dims[d]
		guarded := s.source.Inputs[0].Maybe && b.canLeave(dim)
		if w, ok := b.window(s, dim, guarded); ok && w.divisor == 1 && dim.uses&(shared|second.allUses()&s.kept) == 0 {
			f.windows = b.scratch.windows.append(f.windows, w)
		} else if guarded {
			return nil
		}
	}
	if len(f.windows)+(s.reduced&^f.windowLoops()).Len() > maxLags {
		return nil
	}
	found := b.scratch.factors.new()
	*found = f
	return found
}

// pickCorrelation sets up a stage for which findCorrelation found windows.
func (b *builder) pickCorrelation(s *stage, c *contraction) {
	k, f := b.kernels, s.windowed
	own := func(x, y *factor) formula.Set { return s.kept & x.loops() &^ y.loops() &^ f.windowLoops() }
	s.axes = [3]int{row: b.longest(own(&c.a, &c.b), f.access, 4*k.NR), depth: b.none, col: b.longest(own(&c.b, &c.a), c.b.access, k.NR)}
	c.a, c.product, c.channel = factor{access: f.access}, f32Product(k), b.none
	c.lags = b.scratch.lags.room(maxLags)
	for _, w := range f.windows {
		c.lags = append(c.lags, lag{window: w})
	}
	for loop := range (s.reduced &^ f.windowLoops()).All() {
		c.lags = append(c.lags, lag{window: window{out: b.none, tap: loop, taps: b.size[loop], tapStep: 1, size: b.size[loop]}})
	}
	// The lags take B's order, outermost first.
	distance := func(l lag) int {
		if l.tap == b.none {
			return irregularStep
		}
		step, _ := b.step(c.b.access, l.tap)
		return step
	}
	slices.SortStableFunc(c.lags, func(x, y lag) int { return cmp.Compare(distance(y), distance(x)) })

	terms := panelWords(k)
	for i := len(c.lags) - 1; i >= 0; i-- {
		l := &c.lags[i]
		l.chunk = evenly(l.taps, terms, 1)
		if terms /= l.chunk; l.chunk < l.taps {
			terms = 1
		}
		l.share(b.size[l.out])
	}
	n := s.axes[col]
	ldb, _ := b.step(c.b.access, c.lags[len(c.lags)-1].tap)
	c.b.inPlace = c.b.plain() && b.contiguous(c.b.access, n) && ldb <= 2*k.NR
}

// share finds which of a lag's outputs can read one packed copy.
func (l *lag) share(outputs int) {
	l.period = outputs
	if l.tapStep == 0 {
		l.tapStep = 1 // of its only tap
	} else if l.outStep > 0 && l.tapStep > 0 {
		unit := gcd(l.outStep, l.tapStep)
		if shift := l.outStep / unit; shift < l.chunk {
			l.period, l.shift = l.tapStep/unit, shift
		}
	}
}

// copies returns the number of packed copies that so many outputs need, and the
// length of the first, which is the longest.
func (l *lag) copies(outputs, taps int) (count, length int) {
	return min(l.period, outputs), taps + (outputs-1)/l.period*l.shift
}

// lagOutputs returns the loops of the outputs of a correlation's windows.
func (c *contraction) lagOutputs(none int) formula.Set {
	var loops formula.Set
	for i := range c.lags {
		loops |= formula.Only(c.lags[i].out)
	}
	return loops &^ formula.Only(none)
}

// writesPanels reports whether the microkernel can keep a correlation's sums in its output.
func (b *builder) writesPanels(s *stage) bool {
	n, out := s.axes[col], s.out
	for i := range out.curves {
		if v := &out.curves[i]; v.uses&^formula.Only(n) != 0 || !v.isLoop(n) || v.levels[0].size%b.kernels.NR != 0 {
			return false
		}
	}
	return len(s.passes) == 0 && out.home == inSlot && out.straight() && b.contiguous(out, n)
}

// correlationBlocking returns the most rows and columns that a tile should have.
// Packed A, and sums that are not in the output, take a part of L2 each.
func (b *builder) correlationBlocking(s *stage) (rows, cols int) {
	const enough = 1024 // products for each packed element
	c, k := s.contraction, b.kernels
	outputs, floats := int(volume(b.size, c.lagOutputs(b.none))), 1
	for i := range c.lags {
		count, length := c.lags[i].copies(b.size[c.lags[i].out], c.lags[i].chunk)
		floats *= count * length
	}
	rows = max(min(simd.L2/3/(4*floats), enough/outputs), 1)
	if b.writesPanels(s) {
		return rows, enough
	}
	return rows, max(simd.L2/3/(4*min(rows, b.size[s.axes[row]])*outputs), groupCols, k.NR)
}

// shapeCorrelationBox makes a box one tile, and then smaller while the threads
// would have unequal shares. The windows are cut last, as their outputs share
// both factors.
func (b *builder) shapeCorrelationBox(s *stage) {
	c, m, n := s.contraction, s.axes[row], s.axes[col]
	for loop := range c.lagOutputs(b.none).All() {
		b.box[loop] = b.size[loop]
	}
	outputs := int(volume(b.size, c.lagOutputs(b.none)))
	for rows, cols := b.correlationBlocking(s); ; {
		b.limitBox(m, rows, rowAlignment(rows))
		b.limitBox(n, cols, b.kernels.NR)
		fewerRows, fewerCols := b.outer.Has(m) && b.box[m] > lineFloats/2, b.outer.Has(n) && b.box[n] > b.kernels.NR
		if _, uneven := b.shares(); !uneven || !fewerRows && !fewerCols {
			break
		}
		if fewerCols && (!fewerRows || b.box[n] > b.box[m]*outputs) {
			cols = b.box[n] - 1
		} else {
			rows = b.box[m] - 1
		}
	}
	for i := range c.lags {
		if boxes, uneven := b.shares(); uneven && boxes < b.threads {
			loop := c.lags[i].out
			b.limitBox(loop, ceilDiv(b.size[loop], ceilDiv(b.threads, boxes)), 1)
		}
	}
}

// rowAlignment keeps tiles of up to so many rows to whole vectors of a transposed A.
func rowAlignment(rows int) int { return min(rows, lineFloats/2) }

func (b *builder) chooseCorrelationTile(s *stage) {
	c, k, n := s.contraction, b.kernels, s.axes[col]
	rows, cols := b.correlationBlocking(s)
	s.limit = [3]int{row: evenly(b.box[s.axes[row]], rows, rowAlignment(rows)), depth: 1, col: evenly(b.box[n], cols, k.NR)}
	c.ending.direct = b.writesPanels(s) && (b.box[n] == b.size[n] || b.box[n]%k.NR == 0)
	c.steps, rows = b.scratch.strides.room(len(c.lags)), s.limit[row]
	for i := range c.lags {
		l := &c.lags[i]
		if l.byTaps = rows < k.MR-1 && b.box[l.out] > 1; l.byTaps {
			rows *= b.box[l.out]
		}
		if l.chunk < l.taps {
			c.steps = append(c.steps, stride{l.tap, l.chunk})
		}
	}
	slices.Reverse(c.steps)
}
