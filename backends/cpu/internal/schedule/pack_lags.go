package schedule

import "unsafe"

// lagsOfA returns a block of a correlation's A, whose rows lie lda bytes apart. If it is
// read in place, that is the tensor's start.
func (w *Worker) lagsOfA(c *contraction, block []stretch, t *tile, lda int) unsafe.Pointer {
	if c.a.inPlace {
		return w.slots[c.a.slot]
	}
	packed := w.packedA.reserve(t.extent[row] * lda / 4)
	w.packLags(c.a.access, c.lags, block, t, packed, lda/4)
	if c.product.pack == 2 {
		for r := range t.extent[row] {
			pairBF16(advance(packed, r*lda/4), block[0].taps, block[0].aStep/4)
		}
	}
	return unsafe.Pointer(packed)
}

// lagsOfB returns a block of a correlation's B, for so many columns along the loop n.
func (w *Worker) lagsOfB(c *contraction, block []stretch, n, cols int) unsafe.Pointer {
	if c.b.inPlace {
		return w.corner(c.b.access)
	}
	taps, floats := block[0].taps, block[0].bStep/4
	packed := w.packedB.reserve(taps * floats)
	if w.packTaps(c.b.access, c.lags, block, n, cols, packed); c.product.pack == 2 {
		pairBF16(packed, taps, floats)
	}
	return unsafe.Pointer(packed)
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

// pairBF16 turns so many rows of n floats, which are whole values of bf16, into half
// as many rows of pairs. An odd last row is paired with zeros.
func pairBF16(p *float32, rows, n int) {
	words := unsafe.Slice((*uint32)(unsafe.Pointer(p)), rows*n)
	for r := 0; r < rows; r += 2 {
		to, even := words[r/2*n:][:n], words[r*n:][:n]
		if r+1 == rows {
			for i := range to {
				to[i] = even[i] >> 16
			}
			break
		}
		for i, odd := range words[(r+1)*n:][:n] {
			to[i] = even[i]>>16 | odd
		}
	}
}
