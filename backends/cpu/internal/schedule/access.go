package schedule

import (
	"slices"

	"github.com/dnngen/dnngen/internal/dtype"
	"github.com/dnngen/dnngen/internal/formula"
	"github.com/dnngen/dnngen/internal/layout"
	"github.com/dnngen/dnngen/internal/lower"
	"github.com/dnngen/dnngen/internal/problem"
)

// home says where an operand's values are.
type home uint8

const (
	inSlot   home = iota
	inShared      // a global temporary
	inBox         // a temporary of the current box, addressed from the box's corner
	computed      // nowhere: value gives them
)

// access finds an operand's element from the positions of the loops:
//
//	offset = origin + sum of position*stride + sum over curves
type access struct {
	home home
	typ  dtype.Type
	// slot is for inSlot; temp and member, the list's, are for inBox.
	slot, member int
	temp         *temp

	origin int
	stride []int
	// linear holds the loops that have a stride, and uses all on which the element depends.
	linear, uses formula.Set
	curves       []curve

	value index
	// scales and zeros, if not nil, dequantize an input.
	scales, zeros *access
}

// index is a number that depends on the loops.
type index struct {
	expr *formula.Expr
	lane int
	uses formula.Set
	// coefficients is nil unless the index is origin + sum of position*coefficient.
	coefficients []int
	origin       int
}

// curve is a dimension whose offset is not linear in the loops: it is blocked or
// grouped, or its index is not affine.
type curve struct {
	index
	// levels splits the index, innermost first. The last takes what is left.
	levels []level
	// An index that is not affine is checked against size when it is used.
	size, dim int
	name      string
}

type level struct{ size, stride int }

// guard drops the terms for which its index is outside [0, size).
type guard struct {
	index
	size int
}

// allUses returns the loops on which the dequantized element depends.
func (a *access) allUses() formula.Set {
	uses := a.uses
	if a.scales != nil {
		uses |= a.scales.uses
	}
	if a.zeros != nil {
		uses |= a.zeros.uses
	}
	return uses
}

// straight reports whether the values lie in memory as f32.
func (a *access) straight() bool {
	return a.typ == dtype.F32 && a.home != computed && a.scales == nil && a.zeros == nil
}

// plain reports whether they also lie at linear offsets.
func (a *access) plain() bool { return a.straight() && len(a.curves) == 0 }

func (b *builder) newAccess(h home, t dtype.Type) *access {
	a := b.scratch.access.new()
	a.home, a.typ, a.stride = h, t, b.scratch.ints.make(b.none+1)
	b.scratch.accesses = append(b.scratch.accesses, a)
	return a
}

// access compiles an operand, and returns its dimensions too, appended to room.
func (b *builder) access(source *lower.Access, room []problem.Dim) (*access, []problem.Dim) {
	switch {
	case source.Computed != nil:
		a := b.newAccess(computed, dtype.F32)
		a.value = b.index(source.Computed, 0)
		a.uses = a.value.uses
		return a, nil
	case source.Temp != nil && !source.Temp.Global:
		a := b.newAccess(inBox, dtype.F32)
		a.temp = &b.scratch.temps[source.Temp.ID]
		a.temp.loops, a.member = b.problem.Values.LoopSet(source.Temp.Loops), b.member
		a.uses = a.temp.loops & b.active
		a.linear = a.uses
		return a, nil
	case source.Temp != nil:
		return b.global(source, room)
	}
	c := &b.scratch.cursor
	dims := b.problem.Dims(room, c, source)
	slot := b.problem.SlotOf(c, source.Arg)
	a, s := b.tensor(slot, dims), &b.problem.Slots[slot]
	a.scales, a.zeros = b.quant(s.ScalesSlot, dims), b.quant(s.ZeroPointsSlot, dims)
	return a, dims
}

// tensor compiles an access to the elements of a slot. A dimension of size 1
// broadcasts, where dims has a greater one.
func (b *builder) tensor(slot int, dims []problem.Dim) *access {
	s := &b.problem.Slots[slot]
	a := b.newAccess(inSlot, s.Desc.Type())
	a.slot = slot
	var room [layout.MaxBlocks + 1]level
	for d, dim := range dims {
		if s.Desc.Dim(d) == dim.Size {
			b.addDim(a, s.Name, d, dim, levelsOf(room[:0], &s.Desc, d))
		}
	}
	return a
}

// levelsOf appends the levels of dimension d.
func levelsOf(levels []level, desc *layout.Desc, d int) []level {
	stride := 1
	for _, block := range slices.Backward(desc.Blocks()) {
		if block.Dim == d && block.Size > 1 {
			levels = append(levels, level{block.Size, stride})
		}
		stride *= block.Size
	}
	return append(levels, level{stride: desc.Stride(d)})
}

// quant compiles an access to the scales or zero-points in a slot, unless that is -1.
func (b *builder) quant(slot int, dims []problem.Dim) *access {
	if slot < 0 {
		return nil
	}
	s := &b.problem.Slots[slot]
	a := b.newAccess(inSlot, s.Desc.Type())
	a.slot = slot
	stride, name := 1, b.problem.Spec.Args[s.Arg].Name
	for d, dim := range slices.Backward(dims) {
		if !s.Quant.Varies(d) {
			continue
		}
		group := s.Quant.Group(d, len(dims))
		levels := []level{{size: group}, {stride: stride}}
		if group == 1 {
			levels = levels[1:]
		}
		b.addDim(a, name, d, dim, levels)
		stride *= dim.Size / group
	}
	return a
}

// global compiles an access to a global temporary, which is dense.
func (b *builder) global(source *lower.Access, room []problem.Dim) (*access, []problem.Dim) {
	a := b.newAccess(inShared, dtype.F32)
	a.origin = b.globals[source.Temp.ID]
	stride, values := 1, &b.problem.Values
	if source.Index != nil {
		dims := b.problem.Dims(room, &b.scratch.cursor, source)
		for d, dim := range slices.Backward(dims) {
			b.addDim(a, source.Temp.Name, d, dim, []level{{stride: stride}})
			stride *= dim.Size
		}
		return a, dims
	}
	for _, size := range slices.Backward(source.Temp.Indices) {
		for lane := values.Sizes[size.Index].Len - 1; lane >= 0; lane-- {
			loop := values.Loop(size.Index, lane)
			if loop == b.memberLoop {
				a.origin += b.member * stride
			} else if b.active.Has(loop) {
				a.stride[loop] = stride
				a.linear |= formula.Only(loop)
			}
			stride *= b.size[loop]
		}
	}
	a.uses = a.linear
	return a, nil
}

func (b *builder) addDim(a *access, name string, d int, dim problem.Dim, levels []level) {
	if dim.Index == nil {
		return
	}
	x := b.index(dim.Index, dim.Lane)
	a.uses |= x.uses
	if x.coefficients != nil && (len(levels) == 1 || dim.Size <= levels[0].size) {
		stride := levels[0].stride
		a.origin += x.origin * stride
		for loop := range x.uses.All() {
			a.stride[loop] += x.coefficients[loop] * stride
		}
		a.linear |= x.uses
		return
	}
	if a.curves == nil {
		a.curves = b.scratch.curves.room(2)
	}
	if len(a.curves) == cap(a.curves) {
		a.curves = append(b.scratch.curves.room(2*len(a.curves)), a.curves...)
	}
	kept := append(b.scratch.levels.room(len(levels)), levels...)
	a.curves = append(a.curves, curve{index: x, levels: kept, size: dim.Size, dim: d, name: name})
}

// index compiles one element of an expression. Loops of size 1 and the member of
// a list become constants.
func (b *builder) index(e *formula.Expr, lane int) index {
	c := &b.scratch.cursor
	if e.Op == formula.OpQuo && e.Args[1].Free == 0 && !e.Args[1].Data && c.Whole(e.Args[1], lane) == 1 {
		e = e.Args[0]
	}
	all := c.Uses(e, lane)
	x := index{expr: e, lane: lane, uses: all & b.active}
	if e.Type != formula.Whole || !e.Affine() {
		return x
	}
	x.coefficients = b.scratch.ints.make(b.none + 1)
	x.origin = c.Linear(e, lane, 1, x.coefficients)
	x.origin += x.coefficients[b.memberLoop] * b.member
	for loop := range all.All() {
		if !b.active.Has(loop) || x.coefficients[loop] == 0 {
			x.coefficients[loop] = 0
			x.uses &^= formula.Only(loop)
		}
	}
	return x
}

// guards appends the guards of an access, except those that always hold.
func (b *builder) guards(guards []guard, source *lower.Access) []guard {
	var room [layout.MaxRank]problem.Dim
	for _, dim := range b.problem.Dims(room[:0], &b.scratch.cursor, source) {
		if dim.Index == nil {
			continue
		}
		g := guard{b.index(dim.Index, dim.Lane), dim.Size}
		low, high := g.origin, g.origin
		if g.coefficients != nil {
			for loop := range g.uses.All() {
				reach := g.coefficients[loop] * (b.size[loop] - 1)
				low, high = low+min(reach, 0), high+max(reach, 0)
			}
		}
		if g.coefficients != nil && low >= 0 && high < g.size {
			continue
		}
		if len(guards) == cap(guards) {
			guards = append(b.scratch.guards.room(2*len(guards)+2), guards...)
		}
		guards = append(guards, g)
	}
	return guards
}
