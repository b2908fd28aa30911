package schedule

import (
	"math"
	"slices"

	"github.com/dnngen/dnngen/internal/dtype"
	"github.com/dnngen/dnngen/internal/formula"
	"github.com/dnngen/dnngen/internal/vector"
)

const (
	// bufferFloats is the size of each buffer through which a tile's operands pass.
	bufferFloats = 2048
	// tileFloats bounds a tile that needs no buffer, so that no call runs for long.
	tileFloats = 1 << 15
	// A box aims at onePassPoints points of its largest stage; if several stages
	// go over the same data, at severalPassPoints, so that this stays in L1.
	onePassPoints     = 1 << 14
	severalPassPoints = 1 << 12
	// If their output streams, at streamPoints: so few stores drain during the next box.
	streamPoints = 1 << 10
	// partialTerms is the most terms that are summed one after another.
	partialTerms = 48
	// taskCycles is the least work that is worth a task of its own.
	taskCycles = 12 << 10
)

// lead returns the stage with the most work, which decides the shape of a box.
func (b *builder) lead() *stage {
	var lead *stage
	most := -1.0
	for i := range b.stages {
		s := &b.stages[i]
		work := volume(b.size, s.loops()) * s.cycles()
		if lead == nil || s.contraction != nil && lead.contraction == nil ||
			(s.contraction == nil) == (lead.contraction == nil) && work > most {
			lead, most = s, work
		}
	}
	return lead
}

func (b *builder) chooseBox() {
	copy(b.box, b.size)
	for loop := range b.outer.All() {
		b.box[loop] = 1
	}
	lead := b.lead()
	order := b.loopOrder(lead, b.outer)
	if lead.contraction != nil {
		b.shapeContractionBox(lead)
	} else {
		b.growBox(lead, order)
	}
	b.cuts, b.boxes = b.scratch.strides.room(len(order)), 1
	for _, loop := range order {
		if b.box[loop] < b.size[loop] {
			b.cuts = append(b.cuts, stride{loop, ceilDiv(b.size[loop], b.box[loop])})
			b.boxes *= ceilDiv(b.size[loop], b.box[loop])
		}
	}
}

// loopOrder lists some loops with the axes of s first, and the rest by how far
// they step in memory.
func (b *builder) loopOrder(s *stage, loops formula.Set) []int {
	order := b.scratch.ints.room(loops.Len())
	for _, loop := range s.order() {
		if loops.Has(loop) {
			order, loops = append(order, loop), loops&^formula.Only(loop)
		}
	}
	for loops != 0 {
		next, nearest := 0, math.MaxInt
		for loop := range loops.All() {
			farthest := 0
			for _, a := range b.scratch.accesses {
				if step, _ := b.step(a, loop); a.home == inSlot {
					farthest = max(farthest, step)
				}
			}
			if farthest <= nearest {
				next, nearest = loop, farthest
			}
		}
		order, loops = append(order, next), loops&^formula.Only(next)
	}
	return order
}

// growBox extends the box along each loop in turn, until it is large enough.
func (b *builder) growBox(lead *stage, order []int) {
	target, large := float64(onePassPoints), 0
	points := volume(b.size, lead.loops())
	for i := range b.stages {
		if s := &b.stages[i]; 4*volume(b.size, s.loops()) >= points {
			large++
		}
	}
	if large > 1 {
		target = severalPassPoints
	}
	if large > 1 && b.stages[len(b.stages)-1].stream {
		target = streamPoints
	}
	// The terms of a window revisit the same few rows, so only its results count.
	loops := lead.loops()
	if len(lead.guards) > 0 {
		loops, target = lead.kept, severalPassPoints
	}
	transposes := b.transposes(lead)
	for _, loop := range order {
		limit, align := int(min(target/max(volume(b.box, loops), 1), target)), 1
		switch {
		case loop == lead.axes[col] && transposes:
			limit, align = max(4*lineFloats, limit/b.size[lead.axes[row]]), lineFloats
			// A blocked output is written a block at a time, from start to end.
			if _, run := b.step(lead.out, loop); run%lineFloats == 0 {
				limit = min(limit, run)
			}
		case loop == lead.axes[col]:
			limit, align = max(4*lineFloats, limit), lineFloats
		case loop == lead.axes[row] && transposes:
			limit, align = max(lineFloats, limit), lineFloats
		}
		b.box[loop] = evenly(b.size[loop], max(limit, 1), align)
	}
}

// boxCycles estimates the work of one box.
func (b *builder) boxCycles() float64 {
	cycles := 0.0
	for i := range b.stages {
		s := &b.stages[i]
		each := s.cycles()
		if s.contraction == nil && b.transposes(s) {
			each += transposeCycles
		}
		cycles += callCycles + volume(b.box, s.loops())*each
	}
	return cycles
}

func (b *builder) chooseTasks() {
	b.tasks = int(max(min(float64(b.boxes)*b.boxCycles()/taskCycles, float64(b.boxes)), 1))
	// A few tasks for each thread should be as many for all.
	if b.tasks > b.threads && b.tasks < b.boxes {
		b.tasks -= b.tasks % b.threads
	}
	for i := range b.stages {
		if b.sharesBytes(b.stages[i].out) {
			b.tasks = 1
		}
	}
}

// sharesBytes reports whether two boxes could write the halves of one byte.
func (b *builder) sharesBytes(out *access) bool {
	if out.typ != dtype.S4 && out.typ != dtype.U4 {
		return false
	}
	odd := len(out.curves) > 0 || out.origin%2 != 0
	for loop := range out.linear.All() {
		if step := out.stride[loop]; step%2 != 0 && (step != 1 || b.box[loop]%2 != 0 && b.box[loop] < b.size[loop]) {
			odd = true
		}
	}
	return odd
}

// buffered reports whether a stage's tiles may have to pass through buffers.
func (b *builder) buffered(s *stage) bool {
	if s.bits {
		return false
	}
	found := len(s.passes) > 1 || len(s.passes) == 1 && !s.copies
	s.eachAccess(func(a *access) {
		// A copy's output is converted straight from its input, if scales are few.
		if a == s.out && s.copies && len(s.passes) == 0 && (s.rowScales == nil || b.box[s.axes[row]] <= bufferFloats) && !b.transposes(s) {
			return
		}
		step := a.stride[s.axes[col]]
		found = found || !a.plain() || step != 1 && (step != 0 || s.copies) && b.box[s.axes[col]] > 1
	})
	return found
}

// chooseTile sets the extents of a stage's tiles, and the order of its sweep.
func (b *builder) chooseTile(s *stage) {
	if s.contraction != nil {
		b.chooseContractionTile(s)
	} else if s.unpacks {
		s.limit = [3]int{row: 1, depth: bufferFloats / b.kernels.NR &^ 7, col: b.kernels.NR}
	} else {
		room := tileFloats
		if b.scaleWhileStoring(s); b.buffered(s) {
			room = bufferFloats
		}
		cols := room
		// A table of the columns' numbers should serve several rows.
		counts := func(a *access) bool { return a.home == computed && a.uses.Has(s.axes[col]) && !a.uses.Has(s.axes[row]) }
		if slices.ContainsFunc(s.main.inputs, counts) {
			cols = max(16*lineFloats, room/b.box[s.axes[row]])
		}
		if room == bufferFloats && b.transposes(s) {
			cols = max(4*lineFloats, room/b.box[s.axes[row]])
		}
		s.limit[col] = evenly(b.box[s.axes[col]], cols, lineFloats)
		// Across sums one term at a time, which over many would lose digits.
		depths := room
		if s.partial = s.axes[depth] != b.none && s.source.Along.Reduce == vector.Add && volume(b.size, s.reduced) > partialTerms; s.partial {
			depths, s.limit[col] = partialTerms, evenly(s.limit[col], bufferFloats, lineFloats)
		}
		s.limit[depth] = evenly(b.box[s.axes[depth]], min(room/s.limit[col], depths), 1)
		if room /= s.limit[depth]; s.partial {
			room = min(room, bufferFloats)
		}
		s.limit[row] = evenly(b.box[s.axes[row]], room/s.limit[col], 1)
	}
	s.sweep = b.scratch.strides.room(s.loops().Len())
	// Reduced loops move fastest, so that partial results stay in L1.
	for _, loops := range [...]formula.Set{s.reduced, s.kept} {
		if s.contraction != nil {
			loops &= s.kept
		}
		for _, loop := range b.loopOrder(s, loops) {
			step := 1
			for axis, along := range s.axes {
				if along == loop {
					step = s.limit[axis]
				}
			}
			if b.box[loop] > step {
				s.sweep = append(s.sweep, stride{loop, step})
			}
		}
	}
	b.makeReady(s)
}
