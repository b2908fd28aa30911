package schedule

import (
	"cmp"
	"slices"

	"github.com/dnngen/dnngen/backends/internal/gpu/ir"
	"github.com/dnngen/dnngen/internal/dtype"
	"github.com/dnngen/dnngen/internal/formula"
	"github.com/dnngen/dnngen/internal/lower"
	"github.com/dnngen/dnngen/internal/problem"
	"github.com/dnngen/dnngen/internal/vector"
)

// store writes bits to the element that the load to would read, for each position
// of some loops.
type store struct {
	to, bits *expr
	loops    formula.Set
	// when is nil, or the condition under which it writes.
	when *expr
}

// stores returns what the stages of a nest write to outputs and to whole
// temporaries. The other stages become parts of their expressions.
func (b *box) stores() []store {
	var stores []store
	for _, s := range b.nest.Stages {
		if s.Out.Arg == nil && !s.Out.Temp.Global {
			continue
		}
		b.eachMember(s.Loops, func() {
			if b.volume(b.loops(s.Loops)) > 0 {
				stores = append(stores, b.output(s))
			}
		})
	}
	return stores
}

func (b *box) output(s *lower.Stage) store {
	value, loops := b.term(s), b.loops(s.Loops)
	if s.Out.Arg == nil {
		return store{to: b.global(s.Out), bits: encoded(dtype.F32, value), loops: loops}
	}
	slot, coordinates := b.problem.SlotOf(&b.cursor, s.Out.Arg), b.coordinates(s.Out)
	out := &b.problem.Slots[slot]
	to := loaded(slotBuffer(slot), out.Desc.Type(), b.offset(slot, coordinates))
	if s.Out.Arg == b.problem.Spec.Result {
		for i := range b.problem.Chain {
			value = b.postOp(&b.problem.Chain[i], value, to, coordinates)
		}
	}
	if out.ScalesSlot >= 0 {
		value = compute(vector.Div, value, b.read(out.ScalesSlot, ir.F32, coordinates))
	}
	if out.ZeroPointsSlot >= 0 {
		value = compute(vector.Add, value, b.read(out.ZeroPointsSlot, ir.F32, coordinates))
	}
	return store{to: to, bits: encoded(to.format, value), loops: loops}
}

// postOp applies one post-op to y, which is bound for the element that old loads.
func (b *box) postOp(link *problem.Link, y, old *expr, coordinates []coordinate) *expr {
	var operand *expr
	if link.Slot >= 0 {
		operand = b.read(link.Slot, ir.F32, coordinates)
	}
	switch link.Kind {
	case problem.Sum:
		centered := compute(vector.Sub, decoded(old.format, ir.F32, old), real32(number, link.Uniforms[1]))
		return compute(vector.Add, y, compute(vector.Mul, real32(number, link.Uniforms[0]), centered))
	case problem.Prelu:
		return choose(compute(vector.Less, zero(ir.F32), y), y, compute(vector.Mul, y, operand))
	}
	inputs := make([]*expr, len(link.Pass.Inputs))
	for i, input := range link.Pass.Inputs {
		inputs[i] = [...]*expr{y, operand}[input]
	}
	return evaluate(link.Pass.Routine.Nodes, inputs, link.Uniforms)
}

// term returns a stage's expression, before any reduction.
func (b *box) term(s *lower.Stage) *expr {
	inputs, uniforms := make([]*expr, len(s.Inputs)), make([]float32, len(s.Uniforms))
	for i, a := range s.Inputs {
		inputs[i] = b.input(a)
	}
	for i, u := range s.Uniforms {
		uniforms[i] = float32(b.cursor.Real(u, 0))
	}
	return evaluate(s.Routines()[0].Nodes, inputs, uniforms)
}

// temp returns the value of a temporary of the current nest.
func (b *box) temp(a *lower.Access) *expr {
	s := b.nest.Stages[slices.IndexFunc(b.nest.Stages, func(s *lower.Stage) bool { return s.Out == a || s.Keep == a })]
	if s.Map != nil || s.Keep == a {
		return b.term(s)
	}
	return b.overMembers(s)
}

// membersPerKernel bounds the members of a list that one kernel reads, since it
// can only take so many arguments.
const membersPerKernel = 8

// overMembers returns the result of a stage that reduces, perhaps over a list too.
func (b *box) overMembers(s *lower.Stage) *expr {
	math, kept := s.Along.Reduce, b.loops(s.Loops)
	var result *expr
	var spills [2]*expr // in turn, so that no kernel writes what it reads
	members := 0
	b.eachMember(s.Reduced, func() {
		if members > 0 && members%membersPerKernel == 0 {
			spill := &spills[members/membersPerKernel%2]
			if *spill == nil {
				*spill = b.reserve(dtype.F32, b.layoutOf(kept))
			}
			b.run(store{to: *spill, bits: encoded(dtype.F32, result), loops: kept})
			result = decoded(dtype.F32, ir.F32, *spill)
		}
		if x := b.reduce(s); members == 0 {
			result = x
		} else {
			result = compute(math, result, x)
		}
		members++
	})
	if result == nil {
		return real32(constant, math.Identity())
	}
	return result
}

// reduce returns the result of a stage that reduces, for one member of a list.
func (b *box) reduce(s *lower.Stage) *expr {
	identity := real32(constant, s.Along.Reduce.Identity())
	if b.volume(b.loops(s.Reduced)) == 0 {
		return identity
	}
	if s.Class == lower.Contraction {
		return b.contract(s)
	}
	if s.Keep != nil {
		return b.reduction(s, b.input(s.Keep))
	}
	return b.reduction(s, guard(b.kept(s.Guards...), b.term(s), identity))
}

// kept returns whether no access drops a term, or nil if none can.
func (b *box) kept(accesses ...*lower.Access) (condition *expr) {
	for _, a := range accesses {
		if a.Maybe {
			condition = both(condition, allInside(b.coordinates(a), allDims))
		}
	}
	return condition
}

func (b *box) reduction(s *lower.Stage, term *expr) *expr {
	return reduced(s.Along.Reduce, term, b.loops(s.Reduced), b.loops(s.Loops))
}

// reduced combines a term over some loops, for each position of its other loops and
// of those in kept.
func reduced(math vector.Op, term *expr, loops, kept formula.Set) *expr {
	if loops == 0 {
		return term
	}
	x := node(reduction, term.typ, term)
	x.math, x.reduced, x.uses, x.risky = math, loops, kept|term.uses&^loops, true
	return x
}

// productSum is the sum of the products of two factors, where their conditions hold.
func productSum(factors []*expr, conditions [2]*expr, loops, kept formula.Set) *expr {
	none := zero(factors[0].typ)
	sum := reduced(vector.Add, guard(both(conditions[0], conditions[1]), compute(vector.Mul, factors...), none), loops, kept)
	if loops != 0 {
		sum.factors = []*expr{guard(conditions[0], factors[0], none), guard(conditions[1], factors[1], none)}
	}
	return sum
}

// contract returns a sum of products. Those of small integers are summed exactly,
// and scaled afterwards.
func (b *box) contract(s *lower.Stage) *expr {
	factors, scales := b.integerFactors(s)
	if factors == nil {
		factors = []*expr{b.input(s.Inputs[0]), b.input(s.Inputs[1])}
	}
	t, conditions := factors[0].typ, [...]*expr{b.kept(s.Inputs[0]), b.kept(s.Inputs[1])}
	sum := productSum(factors, conditions, b.loops(s.Reduced), b.loops(s.Loops))
	sum = cmp.Or(b.multiplyOut(sum, factors, conditions), sum)
	if t == ir.I32 {
		sum = decoded(dtype.S32, ir.F32, sum)
	}
	for _, scale := range scales {
		sum = compute(vector.Mul, sum, scale)
	}
	return sum
}

// integerFactors returns the factors of a contraction as integers, and the scales
// of their product, if both are small and no scale differs between terms.
func (b *box) integerFactors(s *lower.Stage) (factors, scales []*expr) {
	for _, a := range s.Inputs {
		if a.Arg == nil {
			return nil, nil
		}
		slot := b.problem.SlotOf(&b.cursor, a.Arg)
		data := &b.problem.Slots[slot]
		if t := data.Desc.Type(); !t.Integer() || t == dtype.S32 {
			return nil, nil
		}
		coordinates := b.coordinates(a)
		if data.ScalesSlot >= 0 {
			mask := b.problem.Slots[data.ScalesSlot].Quant.Mask
			scale := guard(allInside(coordinates, mask), b.read(data.ScalesSlot, ir.F32, coordinates), zero(ir.F32))
			if scale.uses&b.loops(s.Reduced) != 0 {
				return nil, nil
			}
			scales = append(scales, scale)
		}
		factors = append(factors, b.centered(slot, ir.I32, coordinates))
	}
	return factors, scales
}
