package schedule

import (
	"unsafe"

	"github.com/dnngen/dnngen/backends/cpu/internal/simd"
)

// stretch is the part of a lag that one block of a tile has.
type stretch struct {
	firstOut, outs, firstTap, taps int
	// The steps count bytes: from tap to tap in packed A and in B, from one packed
	// copy to the next, and from output to output in the sums.
	aStep, bStep, copyStep, sumsStep int
}

// correlate computes one tile of a correlation. For each block of terms it packs A
// once, and then takes B a panel at a time.
func (w *Worker) correlate(s *stage, t *tile) {
	c, x := s.contraction, &w.lagTables
	var room [maxLags]stretch
	block := room[:len(c.lags)]
	for i := range block {
		out := c.lags[i].out
		block[i].firstOut, block[i].outs = w.low[out], w.high[out]-w.low[out]
	}
	sums := w.placeLagSums(s, t, block)
	n, nr, call := t.axes[col], w.kernels.NR, &w.tile
	firstCol, cols := w.At[n], t.extent[col]
	for first, more := true, true; more && w.Err == nil; first, more = false, w.next(c.steps) {
		lda, panelFloats := w.measure(c, block, min(nr, cols))
		*call = simd.Tile{A: unsafe.Pointer(w.packedA.reserve(t.extent[row] * lda / 4)), LDB: block[len(block)-1].bStep}
		w.packLags(c.a.access, c.lags, block, t, (*float32)(call.A), lda/4)
		x.fill(c.lags, block, simd.Row{A: lda, C: sums.row}, t.extent[row], first)
		for j := 0; j < cols && w.Err == nil; j += nr {
			w.At[n], call.N = firstCol+j, min(nr, cols-j)
			if c.b.inPlace {
				call.B = w.corner(c.b.access)
			} else {
				call.B = unsafe.Pointer(w.packedB.reserve(panelFloats))
				w.packTaps(c.b.access, c.lags, block, n, call.N, (*float32)(call.B))
			}
			if c.ending.direct {
				call.C = w.corner(s.out)
			} else {
				call.C = sums.from(j).data
			}
			for i := 0; i < len(x.classes) && w.Err == nil; i++ {
				k := &x.classes[i]
				call.Runs, call.RunCount, call.Beta = unsafe.SliceData(x.runs[k.firstRun:]), k.runs, k.beta
				w.multiply(c.product.kernel, x.rows[k.firstRow:][:k.rows], k.terms)
			}
		}
		w.At[n] = firstCol
	}
	if !c.ending.direct {
		w.finishLags(s, c.lags, block, t, sums)
	}
}

// placeLagSums sets the steps of a tile's sums. It returns their room, unless they
// lie in the output.
func (w *Worker) placeLagSums(s *stage, t *tile, block []stretch) grid {
	c := s.contraction
	if c.ending.direct {
		for i := range block {
			block[i].sumsStep = 4 * s.out.stride[c.lags[i].out]
		}
		return grid{row: 4 * s.out.stride[t.axes[row]]}
	}
	bytes := 4 * oddLines(t.extent[col])
	for i := len(block) - 1; i >= 0; i-- {
		block[i].sumsStep, bytes = bytes, bytes*block[i].outs
	}
	return grid{data: unsafe.Pointer(w.sums.reserve(bytes / 4 * t.extent[row])), row: bytes}
}

// measure completes the block at the worker's position, for panels of so many columns.
// It returns the bytes from row to row of packed A, and the floats of a packed panel.
func (w *Worker) measure(c *contraction, block []stretch, cols int) (lda, panelFloats int) {
	floats, panelFloats := 1, roundUp(cols, lineFloats)
	for i := len(block) - 1; i >= 0; i-- {
		l, p := &c.lags[i], &block[i]
		p.firstTap, p.taps = w.At[l.tap], min(l.chunk, w.high[l.tap]-w.At[l.tap])
		count, length := l.copies(p.outs, p.taps)
		p.aStep, p.copyStep, p.bStep = 4*floats, 4*floats*length, 4*panelFloats
		if c.b.inPlace {
			p.bStep = 4 * c.b.stride[l.tap]
		}
		floats, panelFloats = floats*length*count, panelFloats*p.taps
	}
	return 4 * oddLines(floats), panelFloats
}

// packLags copies what a block reads of the rows of t, to rows that are ld apart.
// The places of positions outside the tensor stay as they are: no run has them.
func (w *Worker) packLags(a *access, lags []lag, block []stretch, t *tile, to *float32, ld int) {
	l, p := &lags[0], &block[0]
	for out := range min(l.period, p.outs) {
		_, length := l.copies(p.outs-out, p.taps)
		begin, end := inside(l.position(p.firstOut+out, p.firstTap), l.tapStep, l.size, length)
		w.At[l.out] = p.firstOut + out
		for tap := begin; tap < end; tap++ {
			w.At[l.tap] = p.firstTap + tap
			at := advance(to, (out*p.copyStep+tap*p.aStep)/4)
			if len(lags) == 1 {
				w.load(a, &tile{[3]int{t.axes[row], w.plan.none, l.tap}, [3]int{t.extent[row], 1, end - begin}}, at, ld, true)
				break
			}
			w.packLags(a, lags[1:], block[1:], t, at, ld)
		}
	}
	w.At[l.out], w.At[l.tap] = p.firstOut, p.firstTap
}

// packTaps copies a block's terms of B, for so many columns along the loop n.
func (w *Worker) packTaps(b *access, lags []lag, block []stretch, n, cols int, to *float32) {
	l, p := &lags[0], &block[0]
	if len(lags) == 1 {
		w.load(b, &tile{[3]int{l.tap, w.plan.none, n}, [3]int{p.taps, 1, cols}}, to, p.bStep/4, true)
		return
	}
	for tap := range p.taps {
		w.At[l.tap] = p.firstTap + tap
		w.packTaps(b, lags[1:], block[1:], n, cols, advance(to, tap*p.bStep/4))
	}
	w.At[l.tap] = p.firstTap
}

// finishLags takes the sums of each output of the windows to the stage's output.
func (w *Worker) finishLags(s *stage, lags []lag, block []stretch, t *tile, sums grid) {
	if len(lags) == 0 {
		w.finishSums(s, s.passes, t, sums, false)
		return
	}
	loop, p := lags[0].out, &block[0]
	for out := range p.outs {
		w.At[loop] = p.firstOut + out
		w.finishLags(s, lags[1:], block[1:], t, grid{data: unsafe.Add(sums.data, out*p.sumsStep), row: sums.row})
	}
	w.At[loop] = p.firstOut
}
