package schedule

import (
	"math"
	"slices"

	"github.com/dnngen/dnngen/internal/formula"
)

// A sweep is the schedule of maps, rows and windows. It cuts its loops into rows,
// one for each result of its reductions, and gives each row to a team of
// work-items. The team runs each reduction and each store in turn, every member
// taking its share of the other loops. A map is a sweep whose rows are its
// elements; a window, or the product of a matrix and a vector, has a team of one or
// a few for each output.

const (
	// maxWidth is the most elements in a vector.
	maxWidth = 8
	// smallWork is the size below which a problem is not worth a kernel of its own kind.
	smallWork = 1 << 13
	// warp is the number of work-items that should read adjacent elements.
	warp = 32
	// maxSteps is the most vectors of one tensor that a work-item keeps in registers.
	maxSteps = 8
	// share is the number of vectors that a member of a team should get.
	share = 4
)

// shape is how a sweep divides its work.
type shape struct {
	name string
	// rows lists the loops of the rows, the fastest first.
	rows []int
	// team is the number of work-items for each row. They are neighbours in their
	// group, unless across is set; then those of neighbouring rows are.
	team   int
	across bool
	// Work-items take width positions of the loop vector at a time.
	vector, width int
	// unroll says that values should stay in registers from one pass to the next.
	unroll bool
	// parts is the number of groups that each row would need to fill the device.
	parts int
}

// itemsToFill returns about how many work-items keep the device busy.
func (k *kernel) itemsToFill() int {
	if k.limits.CPU {
		return max(k.limits.Units, 1) * warp
	}
	return max(k.limits.Units, 1) * 1024
}

func (k *kernel) shapeSweep(rows formula.Set, reductions []*expr) shape {
	if len(reductions) == 0 {
		return k.shapeMap()
	}
	var inner formula.Set
	depth, windowed := 1, false
	for _, x := range reductions {
		inner, depth = inner|x.reduced, max(depth, k.count(x.reduced))
		windowed = windowed || x.args[0].kind == guarded
	}
	passes := len(reductions)
	for _, s := range k.stores {
		if s.loops != rows {
			passes, depth = passes+1, max(depth, k.count(s.loops&^rows))
		}
	}
	s := shape{name: "row", rows: k.order(rows&^formula.Only(partLoop), k.accesses), team: 1, width: 1, parts: 1}
	s.vector = k.order(inner, k.accesses)[0]
	if len(s.rows) > 0 {
		near := distance(k.accesses, s.rows[0]) <= distance(k.accesses, s.vector)
		if s.across = near || windowed && depth < 4*warp; s.across {
			s.name, s.vector = "column", s.rows[0]
		}
	}
	if windowed {
		s.name = "window"
	}
	if rows.Has(partLoop) {
		s.rows = append(s.rows, partLoop)
	}
	count, group := k.count(rows&^formula.Only(partLoop)), k.groupSize()
	if float64(count)*float64(depth) < smallWork {
		if depth >= 2*warp {
			s.team = min(warp, group)
		}
		return s
	}
	if s.width = k.widthFor(k.accesses[0], s.vector); s.across {
		count /= s.width
		most := group / min(warp, group, ceilPower(count))
		s.team = min(most, ceilPower(ceilDiv(k.itemsToFill(), count)), ceilPower(ceilDiv(depth, 2*share)))
	} else {
		depth /= s.width
		s.team = min(group, ceilPower(ceilDiv(depth, share)))
	}
	s.unroll = passes > 1 && s.team > 1
	if !(rows | inner).Has(partLoop) {
		// Splitting costs two launches for each reduction.
		if parts := min(2*k.itemsToFill()/s.team/count, depth/(s.team*4*share)); parts >= 4 {
			s.parts = parts
		}
	}
	return s
}

func (k *kernel) shapeMap() shape {
	out := k.stores[0]
	s := shape{name: "map", rows: k.order(out.loops, []*expr{out.to}), team: 1, width: 1, parts: 1}
	if len(s.rows) == 0 || k.count(out.loops) < smallWork && out.to.format.Bits() >= 8 {
		return s
	}
	s.vector = s.rows[0]
	if s.width = k.widthFor(out.to, s.vector); k.accesses[0].format.Bits() == 32 {
		s.width = min(s.width, 4)
	}
	return s
}

// widthFor returns the width of the vectors that suit an access along a loop.
func (k *kernel) widthFor(x *expr, loop int) int {
	for width := min(maxWidth, 8*Alignment/x.format.Bits()); width >= 4; width /= 2 {
		if k.adjacent(x, loop, width) {
			return width
		}
	}
	return 1
}

// sweep is a frozen sweep.
type sweep struct {
	rows   *span
	team   int
	across bool
	// parts is nil, or the number of groups that share each row's terms. The last
	// loop of the rows then tells which this one is.
	parts      *expr
	reductions []*expr
	stores     []store
	// passes holds one for each reduction, and then for each store.
	passes []*pass
}

// pass is how a team runs through some loops.
type pass struct {
	// spans has one for all loops, or for a team of one a span for each, outermost first.
	spans []*span
	// steps is 0, or the number of vectors that each member takes, without a loop.
	steps int
}

func (k *kernel) addSweep(s shape, reductions []*expr) {
	var vectors formula.Set
	if s.width > 1 {
		vectors = formula.Only(s.vector)
	}
	rows, group := setOf(s.rows), k.groupSize()
	f := k.freeze(s.name, group, s.width, vectors)
	body := &sweep{rows: f.span(s.rows, true), team: s.team, across: f.flag(s.across && s.team > 1)}
	f.fix(s.team, len(reductions), len(k.stores))
	if f.flag(rows.Has(partLoop)) {
		body.parts = f.root(whole(k.extent[partLoop]))
	}
	var sets []formula.Set
	addPass := func(loops formula.Set) {
		loops &^= k.merged
		i := slices.Index(sets, loops)
		if f.fix(i); i >= 0 {
			body.passes = append(body.passes, body.passes[i])
		} else {
			body.passes = append(body.passes, f.pass(k.order(loops, k.accesses), &s, body.parts != nil))
		}
		sets = append(sets, loops)
	}
	for _, x := range reductions {
		addPass(x.reduced)
		body.reductions = append(body.reductions, f.root(x))
	}
	for _, out := range k.stores {
		addPass(out.loops &^ rows)
		body.stores = append(body.stores, f.store(out))
	}
	f.finish(body, math.Ceil(k.extent.volume(rows)/float64(body.rows.width*group/s.team)))
}

func (f *freezer) pass(loops []int, s *shape, parted bool) *pass {
	p := &pass{}
	if s.team == 1 && !parted || len(loops) == 0 {
		for i, loop := range slices.Backward(loops) {
			p.spans = append(p.spans, f.span([]int{loop}, i == 0))
		}
	} else {
		p.spans = []*span{f.span(loops, true)}
		if steps := ceilDiv(f.count(setOf(loops)), s.team*p.spans[0].width); s.unroll && steps <= maxSteps {
			p.steps = ceilPower(steps)
		}
	}
	f.fix(len(p.spans), p.steps)
	return p
}
