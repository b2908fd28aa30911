package schedule

import (
	"slices"

	"github.com/dnngen/dnngen/backends/cpu/internal/simd"
	"github.com/dnngen/dnngen/internal/dtype"
	"github.com/dnngen/dnngen/internal/formula"
	"github.com/dnngen/dnngen/internal/lower"
)

// contraction runs a stage as C[m, n] = sum over k of A[m, k] * B[k, n]. In the
// stage's tiles n runs along the columns, and m along the rows and then, if A is
// packed, along the depth. k runs over all reduced loops as if they were one.
type contraction struct {
	a, b factor
	// terms lists the reduced loops, innermost first. They take k values in all,
	// block at a time.
	terms    []int
	k, block int
	// integer says that the sums are in s32, and that the stage's first scalings
	// passes apply the factors' scales afterwards.
	integer  bool
	scalings int
	// addend, if not nil, is where the sums start.
	addend *access
	// direct says that the sums go straight to the stage's output.
	direct bool
	// prefetch says to fetch each panel of B, which has cols columns, ahead of its use.
	prefetch bool
	cols     int
}

// factor is A or B.
type factor struct {
	*access
	guards []guard
	// inPlace says that the microkernel reads it where it lies; if not, it is packed.
	inPlace bool
}

// exactTerms is the number of products of 8-bit values that f32 sums exactly.
const exactTerms = 256

func (b *builder) findContractions() {
	for i := 0; i < len(b.stages); i++ {
		s := &b.stages[i]
		if !s.reduces || s.source.Class != lower.Contraction || b.size[b.memberLoop] != 1 || volume(b.size, s.reduced) == 0 {
			continue
		}
		c := contraction{a: factor{access: s.main.inputs[0]}, b: factor{access: s.main.inputs[1]}, k: int(volume(b.size, s.reduced))}
		c.integer = c.a.integer(s.reduced) && c.b.integer(s.reduced)
		c.a.guards, c.b.guards = s.guards[:s.firstGuards], s.guards[s.firstGuards:]
		if b.wantsMicrokernel(s, &c) {
			s.contraction = b.scratch.contraction.new()
			*s.contraction = c
			b.planContraction(i)
		} else if c.integer {
			b.scaleAfterwards(i, &c)
		}
	}
}

// integer reports whether a factor is a small integer whose scales can wait
// until after the sum.
func (f *factor) integer(reduced formula.Set) bool {
	return f.typ.Integer() && f.typ != dtype.S32 && (f.scales == nil || f.scales.uses&reduced == 0)
}

func (f *factor) loops() formula.Set {
	loops := f.allUses()
	for i := range f.guards {
		loops |= f.guards[i].uses
	}
	return loops
}

// wantsMicrokernel reports whether a contraction beats the stage's own routines,
// which suit depthwise windows and dot products.
func (b *builder) wantsMicrokernel(s *stage, c *contraction) bool {
	if c.integer && c.k > exactTerms {
		return true
	}
	if s.kept&c.b.loops()&^c.a.loops() == 0 {
		return false
	}
	if s.kept&c.a.loops()&^c.b.loops() != 0 {
		return true
	}
	for loop := range s.reduced.All() {
		if step, run := b.step(c.b.access, loop); step == 1 && run >= lineFloats {
			return false
		}
	}
	return true
}

// scalings returns the passes that apply the scales of an integer contraction,
// with room for more.
func (b *builder) scalings(c *contraction, more int) []pass {
	passes := b.scratch.passes.room(2 + more)
	for _, scales := range [...]*access{c.a.scales, c.b.scales} {
		if scales != nil {
			passes = append(passes, b.pass(b.kernels.Mul, nil, scales))
		}
	}
	return passes
}

// scaleAfterwards makes stage i sum whole numbers, which f32 does exactly, and adds
// a stage that scales the sums.
func (b *builder) scaleAfterwards(i int, c *contraction) {
	s := &b.stages[i]
	if passes := b.scalings(c, 0); len(passes) > 0 {
		c.a.scales, c.b.scales = nil, nil
		scale := stage{source: s.source, member: s.member, kept: s.kept, main: b.pass(nil, s.out), out: s.out, passes: passes, copies: true}
		b.stages = slices.Insert(b.stages, i+1, scale)
	}
}

func (b *builder) planContraction(i int) {
	s := &b.stages[i]
	c := s.contraction
	s.guards, s.clears, s.accumulates = nil, false, false
	var addend *access
	if j := slices.IndexFunc(b.stages, func(t stage) bool { return t.source == s.source.Into }); j >= 0 {
		into := &b.stages[j]
		if k := slices.Index(into.source.Inputs, s.source.Addend); k >= 0 {
			addend = into.main.inputs[k]
		}
		s.out, s.passes, s.readsOut = into.out, into.passes, into.readsOut
		b.stages = slices.Delete(b.stages, j, j+1)
	}
	b.pickContractionAxes(s)
	var passes []pass
	if c.integer {
		passes = b.scalings(c, len(s.passes)+1)
		c.scalings = len(passes)
	} else {
		passes = b.scratch.passes.room(len(s.passes) + 1)
	}
	switch {
	case addend == nil:
	case !c.integer && addend.plain() && b.contiguous(addend, s.axes[col]) &&
		(s.axes[depth] == b.none || addend.stride[s.axes[depth]] == 0 && addend.stride[s.axes[row]] == 0):
		c.addend = addend
	default:
		passes = append(passes, b.pass(b.kernels.Add, nil, addend))
	}
	s.passes = append(passes, s.passes...)
}

func (b *builder) contiguous(a *access, loop int) bool {
	step, _ := b.step(a, loop)
	return loop == b.none || step == 1 && a.stride[loop] >= 0
}

// best returns the loop with the highest score, the last among equals, or none.
func (b *builder) best(loops formula.Set, score func(loop int) int) int {
	best := b.none
	for loop := range loops.All() {
		if best == b.none || score(loop) >= score(best) {
			best = loop
		}
	}
	return best
}

func (b *builder) pickContractionAxes(s *stage) {
	c := s.contraction
	s.axes[col] = b.best(s.kept&c.b.loops()&^c.a.loops(), func(loop int) int {
		if b.contiguous(c.b.access, loop) {
			return min(b.size[loop], b.kernels.NR) * 2
		}
		return min(b.size[loop], b.kernels.NR)
	})
	nearest := func(loop int) int {
		if s.out.home == inBox {
			return b.size[loop]
		}
		step, _ := b.step(s.out, loop)
		return -step
	}
	ms := s.kept & c.a.loops() &^ c.b.loops()
	s.axes[row], s.axes[depth] = b.best(ms, nearest), b.none
	b.orderTerms(s)

	// A temporary takes the layout of its writer, so chooseContractionTile checks it again.
	c.a.inPlace = !c.integer && c.a.plain() && len(c.a.guards) == 0 && b.flat(c.a.access, c.terms) && b.contiguous(c.a.access, c.terms[0])
	if !c.a.inPlace {
		s.axes[depth] = b.best(ms&^formula.Only(s.axes[row]), nearest)
	}
	// Far-apart rows of B crowd a few sets of the cache, which matters once they are reused.
	ldb, _ := b.step(c.b.access, c.terms[0])
	c.b.inPlace = b.panelsInPlace(s) && (ldb <= 128 || volume(b.size, ms) <= float64(2*b.kernels.MR))
}

// panelsInPlace reports whether each panel of B is a plain matrix of f32.
func (b *builder) panelsInPlace(s *stage) bool {
	c, n := s.contraction, s.axes[col]
	f := &c.b
	if c.integer || f.typ != dtype.F32 || f.home == computed || f.scales != nil || f.zeros != nil || len(f.guards) > 0 {
		return false
	}
	for i := range f.curves {
		switch v := &f.curves[i]; {
		case v.uses&s.reduced != 0:
			return false
		case !v.uses.Has(n):
		case v.uses != formula.Only(n) || v.coefficients == nil || v.origin != 0 || v.coefficients[n] != 1 || v.levels[0].size%b.kernels.NR != 0:
			return false
		}
	}
	return b.flat(f.access, c.terms) && b.contiguous(f.access, n)
}

// flat reports whether an operand steps evenly through several loops taken as one.
func (b *builder) flat(a *access, loops []int) bool {
	for i, loop := range loops[1:] {
		if a.home == inBox || a.stride[loop] != a.stride[loops[i]]*b.size[loops[i]] {
			return false
		}
	}
	return true
}

// orderTerms follows B's layout if that lets it be read in place. If not, the
// longest loop goes innermost, so that packing copies long runs.
func (b *builder) orderTerms(s *stage) {
	c := s.contraction
	c.terms = b.scratch.ints.room(max(s.reduced.Len(), 1))
	for rest := s.reduced; rest != 0 || len(c.terms) == 0; {
		next := b.best(rest, func(loop int) int {
			step, _ := b.step(c.b.access, loop)
			return -step
		})
		c.terms, rest = append(c.terms, next), rest&^formula.Only(next)
	}
	if longest := b.best(s.reduced, func(loop int) int { return b.size[loop] }); !b.panelsInPlace(s) && longest != b.none {
		i := slices.Index(c.terms, longest)
		c.terms[0], c.terms[i] = c.terms[i], c.terms[0]
	}
}

// blocking returns the most rows and columns that a tile of a contraction should
// have. A factor that is packed should serve many products.
func (b *builder) blocking(c *contraction) (rows, cols int) {
	rows, cols = 256, max(b.kernels.NR, 64)
	switch {
	case !c.a.inPlace && c.b.inPlace:
		rows, cols = 128, 512
	case !c.a.inPlace:
		cols = 512
	case !c.b.inPlace:
		rows = 1024
	}
	return rows, cols
}

// shapeContractionBox makes a box one tile, and then smaller while its
// temporaries overflow L2 or the threads would have unequal shares.
func (b *builder) shapeContractionBox(s *stage) {
	c, k := s.contraction, b.kernels
	m, band, n := s.axes[row], s.axes[depth], s.axes[col]
	rows, cols := b.blocking(c)
	set := func(loop, limit, align int) {
		if b.outer.Has(loop) {
			b.box[loop] = evenly(b.size[loop], max(limit, 1), align)
		}
	}
	for {
		set(n, cols, k.NR)
		set(m, rows, k.MR)
		set(band, rows/b.size[m], 1)
		boxes := 1
		for loop := range b.outer.All() {
			boxes *= ceilDiv(b.size[loop], b.box[loop])
		}
		rows = min(rows, b.box[m]*b.box[band])
		fewerRows := rows > 2*k.MR && (b.outer.Has(m) || b.outer.Has(band))
		fewerCols := b.outer.Has(n) && b.box[n] > k.NR
		uneven := boxes%b.threads != 0 && boxes < 6*b.threads && b.boxCycles() > 2*taskCycles
		switch {
		case fewerRows && rows > 4*k.MR && b.tempFloats() > float64(simd.L2/8):
			rows /= 2
		case !uneven || !fewerRows && !fewerCols:
			return
		case fewerCols && (!fewerRows || c.a.inPlace || rows < 16*k.MR):
			cols = b.box[n] - 1
		default:
			rows = rows * 3 / 4
		}
	}
}

// tempFloats returns about how much room the temporaries of one box need.
func (b *builder) tempFloats() float64 {
	floats := 0.0
	for i := range b.scratch.temps {
		if t := &b.scratch.temps[i]; t.chosen {
			floats += volume(b.box, t.loops)
		}
	}
	return floats
}

func (b *builder) chooseContractionTile(s *stage) {
	c, k := s.contraction, b.kernels
	m, band, n := s.axes[row], s.axes[depth], s.axes[col]
	// Only now do temporaries have strides.
	c.a.inPlace = c.a.inPlace && (c.a.stride[c.terms[0]] == 1 || c.k == 1)
	c.b.inPlace = c.b.inPlace && (c.b.home != inBox || c.b.stride[n] == 1 || b.box[n] == 1)
	if b.box[n] < b.size[n] && b.box[n]%k.NR != 0 && len(c.b.curves) > 0 {
		c.b.inPlace = false
	}
	rows, cols := b.blocking(c)
	s.limit = [3]int{row: evenly(b.box[m], rows, k.MR), depth: 1, col: evenly(b.box[n], cols, k.NR)}
	if s.limit[row] == b.size[m] {
		s.limit[depth] = evenly(b.box[band], max(rows/b.size[m], 1), 1)
	}
	// A panel of B stays in L1 if the microkernel is narrow, and else in L2.
	c.block = evenly(c.k, max(simd.L1/2/(4*k.NR), min(8*k.NR, simd.L2/4/(4*k.NR))), lineFloats)
	c.cols = b.size[n]
	c.prefetch = c.b.inPlace && c.b.home == inSlot && s.limit[row]*s.limit[depth] >= k.MR && 4*c.k*c.cols > simd.L1
	out := s.out
	c.direct = out.plain() && !c.integer && !s.readsOut && (out.stride[n] == 1 || b.box[n] == 1) &&
		(s.limit[depth] == 1 || out.stride[band] == out.stride[m]*b.size[m])
}
