package schedule

import (
	"unsafe"

	"github.com/dnngen/dnngen/internal/formula"
	"github.com/dnngen/dnngen/internal/vector"
)

// readyOperand is an operand of a stage that is one call on plain operands. All but
// the position of its corner is known when it is planned.
type readyOperand struct {
	// place is its position among the operands of a call: Out, Keep, then In.
	place int
	home  home
	slot  int
	// origin and the steps count bytes. moves holds the loops whose positions
	// move the corner.
	origin          int
	moves           []stride
	row, depth, col int
}

// makeReady prepares the call of a stage that needs no buffer, guard or further pass.
func (b *builder) makeReady(s *stage) {
	if s.contraction != nil || len(s.guards)+len(s.passes) > 0 || s.clears || s.copies || s.partial || b.buffered(s) {
		return
	}
	var swept, cut formula.Set
	for _, step := range s.sweep {
		swept |= formula.Only(step.loop)
	}
	for _, step := range b.cuts {
		cut |= formula.Only(step.loop)
	}
	// A temporary counts from the corner of the box, which is not known here.
	if swept&cut != 0 && b.floats > 0 {
		return
	}
	s.ready = b.scratch.ready.room(len(s.main.inputs) + 2)
	add := func(place int, a *access) {
		o := readyOperand{
			place: place, home: a.home, slot: a.slot, origin: 4 * a.origin,
			row: 4 * a.stride[s.axes[row]], depth: 4 * a.stride[s.axes[depth]], col: 4 * a.stride[s.axes[col]],
		}
		if place < 2 || b.box[s.axes[col]] == 1 {
			o.col = 4
		}
		moving := a.linear & (swept | cut)
		if a.home == inBox {
			moving &= swept
		}
		o.moves = b.scratch.strides.room(moving.Len())
		for loop := range moving.All() {
			o.moves = append(o.moves, stride{loop, 4 * a.stride[loop]})
		}
		s.ready = append(s.ready, o)
	}
	if add(0, s.out); s.keep != nil {
		add(1, s.keep)
	}
	for i, a := range s.main.inputs {
		add(2+i, a)
	}
}

// runReady runs the tile of a ready stage at the worker's position.
func (w *Worker) runReady(s *stage) {
	call := &w.call
	operands := (*[2 + vector.MaxInputs]vector.Operand)(unsafe.Pointer(&call.Out))
	for i := range s.ready {
		from := &s.ready[i]
		offset, base := from.origin, unsafe.Pointer(w.temps.start)
		for _, move := range from.moves {
			offset += w.At[move.loop] * move.step
		}
		switch from.home {
		case inSlot:
			base = w.slots[from.slot]
		case inShared:
			base = w.shared
		}
		to := &operands[from.place]
		to.Data, to.Row, to.Depth, to.Col = unsafe.Add(base, offset), from.row, from.depth, from.col
	}
	call.Rows, call.Depth, call.Cols = w.extent(s, row), w.extent(s, depth), w.extent(s, col)
	call.Uniforms, call.Flags = s.main.uniforms, s.main.flags
	if s.reduces && w.accumulates(s) {
		call.Flags |= vector.Accumulate
	} else if s.stream && streamable(&call.Out, call.Rows) {
		call.Flags |= vector.Stream
	}
	s.main.routine(call)
}

// extent returns that of the tile at the worker's position.
func (w *Worker) extent(s *stage, axis int) int {
	loop := s.axes[axis]
	return min(s.limit[axis], w.high[loop]-w.At[loop])
}
