package schedule

import (
	"math/bits"
	"slices"

	"github.com/dnngen/dnngen/backends/cpu/internal/simd"
)

// tables lists the rows and runs of one block of a contraction's tile. Rows whose
// windows have the same taps inside the tensor form a class, and share runs.
type tables struct {
	rows    []simd.Row
	runs    []simd.Run
	classes []class
	// lines holds the positions along the rows and the depth, sorted by mask.
	lines [2][]line
	// slides places each window, for the class being listed.
	slides [maxWindows]slide
	// zeroRuns is runs with every A at offset 0.
	zeroRuns []simd.Run
	origin   simd.Row
}

// class is a range of tables.rows and one of tables.runs.
type class struct{ firstRow, rows, firstRun, runs int }

// line is a position along one axis, with what it adds to the offsets of a row.
type line struct {
	slide
	simd.Row
}

// geometry gives the steps in bytes of a block of the factors.
type geometry struct {
	// origin is the offset of the tile's corner in A, at position 0 of each window.
	origin int
	// aAxis is by axis, where that has no window. aWindow and bTap are by window.
	aAxis         [2]int
	aWindow, bTap [maxWindows]int
	// Each tap has so many words, which lie ldb apart in B.
	words, ldb int
}

// list fills the tables for the tile at the worker's position.
func (w *Worker) list(c *contraction, t *tile, g *geometry, sums grid) {
	x := &w.tables
	x.rows, x.runs, x.classes = x.rows[:0], x.runs[:0], x.classes[:0]
	if len(c.a.windows) == 0 {
		for d := range t.extent[depth] {
			for r := range t.extent[row] {
				x.rows = append(x.rows, simd.Row{A: g.origin + d*g.aAxis[depth] + r*g.aAxis[row], C: d*sums.band + r*sums.row})
			}
		}
		x.runs, x.classes = append(x.runs, simd.Run{K: g.words}), append(x.classes, class{rows: len(x.rows), runs: 1})
		return
	}
	origin, sliding := g.origin, [2]int{c.a.along(t.axes[row], w.plan.none), c.a.along(t.axes[depth], w.plan.none)}
	for i := range c.a.windows {
		if window := &c.a.windows[i]; i != sliding[row] && i != sliding[depth] {
			x.slides[i] = window.at(w.At[window.out])
			origin += x.slides[i].base * g.aWindow[i]
		}
	}
	for axis, cStep := range [2]int{row: sums.row, depth: sums.band} {
		lines := x.lines[axis][:0]
		for p := range t.extent[axis] {
			l := line{Row: simd.Row{A: p * g.aAxis[axis], C: p * cStep}}
			if i := sliding[axis]; i >= 0 {
				l.slide = c.a.windows[i].at(w.At[t.axes[axis]] + p)
				l.A = l.base * g.aWindow[i]
			}
			// Insert it after the last line with the same mask, which is seldom far back.
			at := len(lines)
			for at > 0 && lines[at-1].mask != l.mask {
				at--
			}
			if at == 0 || at == len(lines) {
				lines = append(lines, l)
			} else {
				lines = slices.Insert(lines, at, l)
			}
		}
		x.lines[axis] = lines
	}
	for bands := x.lines[depth]; len(bands) > 0; {
		sameBands := alike(bands)
		for rows := x.lines[row]; len(rows) > 0; {
			sameRows := alike(rows)
			for axis, l := range [2]*line{row: &rows[0], depth: &bands[0]} {
				if i := sliding[axis]; i >= 0 {
					x.slides[i] = l.slide
				}
			}
			x.addClass(c, g, origin, bands[:sameBands], rows[:sameRows])
			rows = rows[sameRows:]
		}
		bands = bands[sameBands:]
	}
}

// alike counts the lines at the start that have one mask.
func alike(lines []line) int {
	n := 1
	for n < len(lines) && lines[n].mask == lines[0].mask {
		n++
	}
	return n
}

func (x *tables) addClass(c *contraction, g *geometry, origin int, bands, rows []line) {
	k := class{firstRow: len(x.rows), rows: len(bands) * len(rows), firstRun: len(x.runs)}
	for i := range bands {
		band := simd.Row{A: origin + bands[i].A, C: bands[i].C}
		for j := range rows {
			x.rows = append(x.rows, simd.Row{A: band.A + rows[j].A, C: band.C + rows[j].C})
		}
	}
	x.addRuns(c, g, k.firstRun, 0, simd.Run{K: g.words})
	k.runs = len(x.runs) - k.firstRun
	x.classes = append(x.classes, k)
}

// addRuns lists the taps of window i and those after it, from the offsets in run.
// Taps that follow each other in both factors make one run.
func (x *tables) addRuns(c *contraction, g *geometry, first, i int, run simd.Run) {
	if i == len(c.a.windows) {
		if n := len(x.runs); n > first && !c.product.depthwise {
			if last := &x.runs[n-1]; last.A+4*last.K == run.A && last.B+last.K*g.ldb == run.B {
				last.K += run.K
				return
			}
		}
		x.runs = append(x.runs, run)
		return
	}
	window, s := &c.a.windows[i], &x.slides[i]
	for mask := s.mask; mask != 0; mask &= mask - 1 {
		tap := bits.TrailingZeros64(mask)
		position := floorDiv(s.residue+tap*window.tapStep, window.divisor)
		x.addRuns(c, g, first, i+1, simd.Run{A: run.A + position*g.aWindow[i], B: run.B + tap*g.bTap[i], K: run.K})
	}
}
