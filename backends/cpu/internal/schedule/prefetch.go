package schedule

import "github.com/dnngen/dnngen/backends/cpu/internal/simd"

// leastAhead is the bytes that are computed while memory answers.
const leastAhead = 8 << 10

// choosePrefetch has the busiest stage fetch the next box of its largest input, so
// that memory works while it computes. It does so if that input overflows L2, and
// each box of it is one piece.
func (b *builder) choosePrefetch() {
	s := b.lead()
	// A busy map that stands alone leaves the hardware time to prefetch.
	if s.ready == nil || len(s.sweep) > 0 || s.axes[depth] != b.none || len(b.stages) == 1 && s.cycles() >= 1 {
		return
	}
	most, points := simd.L2, int(volume(b.box, s.loops()))
	for _, a := range s.main.inputs {
		if bytes := b.problem.Slots[a.slot].Desc.Bytes(); a.home == inSlot && bytes > most && b.boxSpan(a) == points {
			s.ahead, s.prefetches, most = b.readyOperand(a, b.cutLoops()), true, bytes
			s.ahead.origin += max(4*points, leastAhead)
		}
	}
	// An earlier pass over the box can fetch what the last will overwrite.
	if first, out := &b.stages[0], s.out; s.prefetches && first != s && first.ready != nil && len(first.sweep) == 0 &&
		first.axes[depth] == b.none && out.home == inSlot && !s.stream && b.boxSpan(out) == points {
		first.ahead, first.prefetches = b.readyOperand(out, b.cutLoops()), true
	}
}

// boxSpan returns the elements from the first to the last that a box has of an operand.
func (b *builder) boxSpan(a *access) int {
	span := 1
	for loop := range a.linear.All() {
		span += (b.box[loop] - 1) * a.stride[loop]
	}
	return span
}
