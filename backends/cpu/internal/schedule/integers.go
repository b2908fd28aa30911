package schedule

import (
	"slices"

	"github.com/dnngen/dnngen/internal/dtype"
	"github.com/dnngen/dnngen/internal/formula"
)

// exactTerms is the number of products of 8-bit values that f32 sums exactly.
const exactTerms = 256

// small reports whether t is an integer of 8 bits or fewer.
func small(t dtype.Type) bool { return t.Integer() && t != dtype.S32 }

// fitsF32 reports whether an integer contraction loses nothing by summing in f32.
// Zero-points can make the terms of any size, which shows in an output of s32.
func (b *builder) fitsF32(s *stage, c *contraction) bool {
	if into := s.source.Into; into != nil && into.Out.Arg != nil && (c.a.zeros != nil || c.b.zeros != nil) &&
		b.problem.Slots[b.problem.Members(into.Out.Arg)[0]].Desc.Type() == dtype.S32 {
		return false
	}
	return volume(b.size, s.reduced) <= exactTerms
}

// integer reports whether a factor is a small integer whose scales can wait
// until after the sum. Those along a guarded index cannot: a dropped term has none.
func (f *factor) integer(reduced formula.Set) bool {
	if f.scales == nil {
		return small(f.typ)
	}
	guarded := slices.ContainsFunc(f.guards, func(g guard) bool { return g.uses == 0 || g.uses&f.scales.uses != 0 })
	return small(f.typ) && f.scales.uses&reduced == 0 && !guarded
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
