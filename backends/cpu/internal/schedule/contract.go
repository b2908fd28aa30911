package schedule

import (
	"math"
	"unsafe"

	"github.com/dnngen/dnngen/backends/cpu/internal/simd"
	"github.com/dnngen/dnngen/internal/dtype"
)

// matrix locates rows of 4-byte elements, ld bytes apart.
type matrix struct {
	data unsafe.Pointer
	ld   int
}

func (m matrix) at(r, c int) unsafe.Pointer { return unsafe.Add(m.data, r*m.ld+4*c) }

// callRows bounds the rows of one call of a microkernel, which cannot be preempted.
const callRows = 264

// contract computes one tile of a contraction: for each block of terms it takes A
// once, and then each panel of B in turn.
func (w *Worker) contract(s *stage, t *tile) {
	c, k := s.contraction, w.kernels
	rows, cols := t.extent[row]*t.extent[depth], t.extent[col]
	integer := c.integer && w.fitsS16(c.a.zeros) && w.fitsS16(c.b.zeros)
	microkernel := k.GemmF32
	if integer {
		microkernel = k.GemmS16
	}
	var sums, start matrix
	if c.direct {
		sums = w.matrix(s.out, t)
	} else {
		ld := roundUp(cols, lineFloats)
		sums = matrix{unsafe.Pointer(w.sums.reserve(rows * ld)), 4 * ld}
	}
	if c.addend != nil {
		start = w.matrix(c.addend, t)
	}
	n := t.axes[col]
	firstCol, call := w.At[n], &w.tile
	for first := 0; first < c.k && w.Err == nil; first += c.block {
		terms := min(c.block, c.k-first)
		a := w.blockOfA(c, t, first, terms, integer)
		for j := 0; j < cols && w.Err == nil; j += k.NR {
			w.At[n], call.N = firstCol+j, min(k.NR, cols-j)
			b := w.panelOfB(c, n, call.N, first, terms, integer)
			call.K, call.LDA, call.B, call.LDB, call.LDC, call.LDInit = terms, a.ld, b.data, b.ld, sums.ld, start.ld
			if integer {
				call.K = ceilDiv(terms, 2)
			}
			call.Prefetch = w.nextPanel(c, t, firstCol, first)
			for r := 0; r < rows && w.Err == nil; r += callRows {
				call.M, call.A, call.C, call.Init = min(callRows, rows-r), a.at(r, 0), sums.at(r, j), nil
				if start.data != nil {
					call.Init = start.at(r, j)
				}
				microkernel(call)
				call.Prefetch = nil
			}
		}
		w.At[n], start = firstCol, sums
	}
	if !c.direct || len(s.passes) > 0 {
		w.finishSums(s, t, sums, integer)
	}
}

// matrix locates the rows of a tile of a plain operand.
func (w *Worker) matrix(a *access, t *tile) matrix {
	var p piece
	if !w.locate(&p, a, t) {
		return matrix{}
	}
	return matrix{p.address(), 4 * p.step[row]}
}

// fitsS16 reports whether any 8-bit value less any of the zero-points fits an s16.
// If not, the factors are dequantized and summed in f32.
func (w *Worker) fitsS16(zeros *access) bool {
	if zeros == nil || zeros.typ != dtype.S32 {
		return true
	}
	const bound = math.MaxInt16 - math.MaxUint8
	for _, z := range unsafe.Slice((*int32)(w.slots[zeros.slot]), w.plan.problem.Slots[zeros.slot].Desc.Elements()) {
		if z < -bound || z > bound {
			return false
		}
	}
	return true
}

// seek moves the reduced loops to term k.
func (w *Worker) seek(c *contraction, k int) {
	last := len(c.terms) - 1
	for _, loop := range c.terms[:last] {
		w.At[loop], k = k%w.high[loop], k/w.high[loop]
	}
	w.At[c.terms[last]] = k
}

// runs visits the terms from first on, a run of the innermost reduced loop at a
// time. done counts those before the run.
func (w *Worker) runs(c *contraction, first, terms int, visit func(done, n int)) {
	inner := c.terms[0]
	for done := 0; done < terms; {
		w.seek(c, first+done)
		n := min(terms-done, w.high[inner]-w.At[inner])
		visit(done, n)
		done += n
	}
	w.seek(c, 0)
}

// where locates a factor that is read in place, from term k on.
func (w *Worker) where(c *contraction, f *factor, rows, k int) matrix {
	none := w.plan.none
	w.seek(c, k)
	m := w.matrix(f.access, &tile{[3]int{rows, none, none}, [3]int{1, 1, 1}})
	w.seek(c, 0)
	return m
}

// pack writes a tile of a factor to rows that are ld apart, but for what its guards drop.
func (w *Worker) pack(f *factor, t tile, to *float32, ld int, scaled bool) {
	firstRow, firstCol := w.At[t.axes[row]], w.At[t.axes[col]]
	w.clip(f.guards, t, func(part tile) {
		r, c := w.At[t.axes[row]]-firstRow, w.At[t.axes[col]]-firstCol
		w.load(f.access, &part, advance(to, r*ld+c), ld, scaled)
	})
}

// staging returns room to pack n values of a factor in, with zeros for those that
// its guards drop. Integers pass through it on their way to s16.
func (w *Worker) staging(f *factor, packed *room, n int, integer bool) *float32 {
	if integer {
		packed = &w.unpacked
	}
	to := packed.reserve(n)
	if len(f.guards) > 0 {
		clear(unsafe.Slice(to, n))
	}
	return to
}

func (w *Worker) blockOfA(c *contraction, t *tile, first, terms int, integer bool) matrix {
	if c.a.inPlace {
		return w.where(c, &c.a, t.axes[row], first)
	}
	// An odd number of cache lines keeps the rows in different sets of the cache.
	ld := roundUp(terms, lineFloats) | lineFloats
	rows, band := t.extent[row], t.axes[depth]
	firstBand := w.At[band]
	var packed *float32
	if integer {
		packed = w.packedA.reserve(t.extent[depth] * rows * ld / 2)
	} else {
		packed = w.staging(&c.a, &w.packedA, t.extent[depth]*rows*ld, false)
	}
	for d := range t.extent[depth] {
		w.At[band] = firstBand + d
		var to *float32
		if integer {
			to = w.staging(&c.a, nil, rows*ld, true)
		} else {
			to = advance(packed, d*rows*ld)
		}
		w.runs(c, first, terms, func(done, n int) {
			w.pack(&c.a, tile{[3]int{t.axes[row], w.plan.none, c.terms[0]}, [3]int{rows, 1, n}}, advance(to, done), ld, !integer)
		})
		if integer {
			w.kernels.PackS16(unsafe.Pointer(advance(packed, d*rows*ld/2)), 2*ld, to, ld, rows, terms)
		}
	}
	if w.At[band] = firstBand; integer {
		return matrix{unsafe.Pointer(packed), 2 * ld}
	}
	return matrix{unsafe.Pointer(packed), 4 * ld}
}

func (w *Worker) panelOfB(c *contraction, n, cols, first, terms int, integer bool) matrix {
	if c.b.inPlace {
		return w.where(c, &c.b, c.terms[0], first)
	}
	ld := roundUp(cols, lineFloats)
	to := w.staging(&c.b, &w.packedB, terms*ld, integer)
	w.runs(c, first, terms, func(done, rows int) {
		w.pack(&c.b, tile{[3]int{c.terms[0], w.plan.none, n}, [3]int{rows, 1, cols}}, advance(to, done*ld), ld, !integer)
	})
	if integer {
		from := to
		to = w.packedB.reserve(ceilDiv(terms, 2) * ld)
		w.kernels.PackS16Pairs(unsafe.Pointer(to), 4*ld, from, ld, terms, cols)
	}
	return matrix{unsafe.Pointer(to), 4 * ld}
}

// nextPanel returns the panel of B that follows the one at the worker's column and
// at term first, if it lies in an argument and is read in place. After a tile's
// last panel that is the first of the next tile.
func (w *Worker) nextPanel(c *contraction, t *tile, firstCol, first int) unsafe.Pointer {
	if !c.prefetch {
		return nil
	}
	n := t.axes[col]
	current, end := w.At[n], firstCol+t.extent[col]
	next := current + w.kernels.NR
	if next >= end {
		if next, first = firstCol, first+c.block; first >= c.k {
			next, first = end, 0
		}
	}
	if next >= c.cols {
		return nil
	}
	w.At[n] = next
	panel := w.where(c, &c.b, c.terms[0], first)
	w.At[n] = current
	return panel.data
}

// finishSums takes a tile of sums through the stage's passes to its output.
func (w *Worker) finishSums(s *stage, t *tile, sums matrix, integer bool) {
	passes := s.passes
	if !integer {
		passes = passes[s.contraction.scalings:]
	}
	band := t.axes[depth]
	firstBand := w.At[band]
	plane := tile{[3]int{t.axes[row], w.plan.none, t.axes[col]}, [3]int{t.extent[row], 1, t.extent[col]}}
	for d := range t.extent[depth] {
		w.At[band] = firstBand + d
		w.blocks(&plane, func(part tile, r, c int) {
			first := sums.at(d*t.extent[row]+r, c)
			value := rowsAt((*float32)(first), sums.ld/4)
			if integer {
				block := simd.Block{Base: first, Row: sums.ld / 4, Col: 1}
				if len(passes) == 0 && s.out.typ == dtype.S32 {
					w.move(s, &part, block)
					return
				}
				w.kernels.Load(dtype.S32, w.buffer(valueBuffer), part.extent[col], block, part.extent[row], part.extent[col])
				value = rowsAt(w.buffer(valueBuffer), part.extent[col])
			}
			var to piece
			w.finish(s, passes, &part, value, &to, w.inPlace(&to, s.out, &part))
		})
	}
	w.At[band] = firstBand
}
