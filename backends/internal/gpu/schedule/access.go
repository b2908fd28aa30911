package schedule

import (
	"slices"
	"unsafe"

	"github.com/dnngen/dnngen/backends/internal/gpu/ir"
	"github.com/dnngen/dnngen/internal/dtype"
	"github.com/dnngen/dnngen/internal/formula"
	"github.com/dnngen/dnngen/internal/lower"
	"github.com/dnngen/dnngen/internal/problem"
	"github.com/dnngen/dnngen/internal/vector"
)

// coordinate is an access's index along one dimension.
type coordinate struct {
	at   *expr
	size int
	// inside tells whether an index with "?" falls within the tensor; nil if it must.
	inside *expr
}

// coordinates returns those of an access that has an Index. Any that may be out of
// range, and has no "?", is checked when it is used.
func (b *box) coordinates(a *lower.Access) []coordinate {
	p := b.problem
	dims := p.Dims(nil, &b.cursor, a)
	coordinates := make([]coordinate, len(dims))
	for d, dim := range dims {
		c := &coordinates[d]
		c.at, c.size = whole(0), dim.Size
		switch {
		case dim.Index == nil:
		case a.Maybe && dim.Index.Op == formula.OpQuo:
			var remainder *expr
			c.at, remainder = b.divide(dim.Index, dim.Lane)
			if c.inside = inside(c.at, c.size); !remainder.is(0) {
				c.inside = both(c.inside, op(ir.Equal, ir.Bool, remainder, fixed(0)))
			}
		case a.Maybe:
			c.at = b.whole(dim.Index, dim.Lane)
			c.inside = inside(c.at, c.size)
		default:
			name := a.Name()
			c.at = b.check(b.whole(dim.Index, dim.Lane), c.size, func(index int) error { return p.OutOfRange(name, d, index, dim.Size) })
		}
	}
	return coordinates
}

// allInside returns whether the dimensions in mask are in range, or nil if they must be.
func allInside(coordinates []coordinate, mask uint32) (condition *expr) {
	for d, c := range coordinates {
		if mask>>d&1 != 0 {
			condition = both(condition, c.inside)
		}
	}
	return condition
}

const allDims = ^uint32(0)

// address sums the parts of an offset, keeping the linear ones together.
type address struct{ straight, curved *expr }

func newAddress(origin int) address { return address{whole(origin), whole(0)} }

func (a *address) add(x *expr, stride *expr) {
	if x = mul(x, stride); x.kind <= linear {
		a.straight = add(a.straight, x)
	} else {
		a.curved = add(a.curved, x)
	}
}

func (a *address) sum() *expr { return add(a.straight, a.curved) }

// offset locates an element of a slot, which broadcasts along a dimension where it
// has 1 and the coordinate more.
func (b *box) offset(slot int, coordinates []coordinate) *expr {
	desc, offset := &b.problem.Slots[slot].Desc, newAddress(0)
	for d, c := range coordinates {
		if desc.Dim(d) != c.size {
			continue
		}
		rest, stride := c.at, 1
		for _, block := range slices.Backward(desc.Blocks()) {
			if block.Dim == d {
				var inner *expr
				rest, inner = divide(rest, fixed(block.Size))
				offset.add(inner, fixed(stride))
			}
			stride *= block.Size
		}
		offset.add(rest, whole(desc.Stride(d)))
	}
	return offset.sum()
}

func loaded(buffer Arg, format dtype.Type, offset *expr) *expr {
	x := node(load, ir.I32, offset)
	x.buffer, x.format, x.risky = buffer, format, true
	return x
}

func slotBuffer(slot int) Arg { return Arg{Slot, uint64(slot)} }

func (b *box) loadSlot(slot int, offset *expr) *expr {
	desc := &b.problem.Slots[slot].Desc
	bits := loaded(slotBuffer(slot), desc.Type(), offset)
	if desc.Elements() == 0 {
		// The index fails its check, and there is no first element to read instead.
		return guard(op(ir.Less, ir.Bool, offset, fixed(0)), bits, zero(ir.I32))
	}
	return bits
}

// read returns an element of a slot, as the type t.
func (b *box) read(slot int, t ir.Type, coordinates []coordinate) *expr {
	s := &b.problem.Slots[slot]
	if s.Kind == problem.Data || s.Kind == problem.Operand {
		return decoded(s.Desc.Type(), t, b.loadSlot(slot, b.offset(slot, coordinates)))
	}
	offset, stride := newAddress(0), 1
	for d, c := range slices.Backward(coordinates) {
		if s.Quant.Varies(d) {
			group := s.Quant.Group(d, len(coordinates))
			at, _ := divide(c.at, fixed(group))
			offset.add(at, whole(stride))
			stride *= c.size / group
		}
	}
	return decoded(s.Desc.Type(), t, b.loadSlot(slot, offset.sum()))
}

// centered returns an element of a slot, less its zero-point, as the type t.
func (b *box) centered(slot int, t ir.Type, coordinates []coordinate) *expr {
	x := b.read(slot, t, coordinates)
	if zeros := b.problem.Slots[slot].ZeroPointsSlot; zeros >= 0 {
		return compute(vector.Sub, x, b.read(zeros, t, coordinates))
	}
	return x
}

// operand names what an access reads, for one member of a list. Equal reads of a
// formula share their Index.
type operand struct {
	arg    *formula.Arg
	temp   *lower.Temp
	index  **formula.Expr
	member int
}

// input returns the dequantized value of an operand of a stage.
func (b *box) input(a *lower.Access) *expr {
	if a.Computed != nil {
		return b.real(a.Computed, 0)
	}
	key := operand{a.Arg, a.Temp, unsafe.SliceData(a.Index), b.memberFor(a.Free)}
	x := b.operands[key]
	switch {
	case x != nil:
		return x
	case a.Arg != nil:
		slot, coordinates := b.problem.SlotOf(&b.cursor, a.Arg), b.coordinates(a)
		x = b.centered(slot, ir.F32, coordinates)
		if scales := b.problem.Slots[slot].ScalesSlot; scales >= 0 {
			x = compute(vector.Mul, x, b.read(scales, ir.F32, coordinates))
		}
		t := b.problem.Slots[slot].Desc.Type()
		x.dequantized = t.Integer() && t != dtype.S32
	case a.Temp.Global:
		x = decoded(dtype.F32, ir.F32, b.global(a))
	default:
		x = b.temp(a)
	}
	b.operands[key] = x
	return x
}

// global returns the load of a temporary that is kept whole.
func (b *box) global(a *lower.Access) *expr {
	var coordinates []coordinate
	if a.Index != nil {
		coordinates = b.coordinates(a)
	} else {
		for _, loop := range b.loopsOf(a.Temp) {
			coordinates = append(coordinates, coordinate{at: b.position(loop), size: b.extents[loop]})
		}
	}
	offset, stride := newAddress(b.globals[a.Temp.ID]), 1
	for _, c := range slices.Backward(coordinates) {
		offset.add(c.at, whole(stride))
		stride *= c.size
	}
	return loaded(Arg{Kind: Scratch}, dtype.F32, offset.sum())
}
