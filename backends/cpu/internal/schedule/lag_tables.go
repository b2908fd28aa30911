package schedule

import "github.com/dnngen/dnngen/backends/cpu/internal/simd"

// lagTables lists the rows and runs of one block of a correlation's tile. The pairs
// of an output and a tap that are inside the tensor form some patches along each
// lag, and a class takes one patch of every lag.
type lagTables struct {
	rows    []simd.Row
	runs    []simd.Run
	classes []lagClass
	patches [maxLags][]patch
	// origin is the part of each run's A that is the offset of the block's corner.
	origin int
}

// patch is a range of a stretch's outputs, and one of its taps.
type patch struct{ firstOut, endOut, firstTap, endTap int }

type lagClass struct {
	class
	// terms counts those of all runs, and beta is 0 if the class is the first to write its rows.
	terms int
	beta  float32
}

// fill lists a block, which may be the first of its tile. The tile has so many rows
// for each output, which lie step apart.
func (x *lagTables) fill(c *contraction, block []stretch, step simd.Row, rows int, first bool) {
	lags := c.lags
	x.rows, x.runs, x.classes, x.origin = x.rows[:0], x.runs[:0], x.classes[:0], 0
	var chosen [maxLags]patch
	classes, overlap := 1, false
	for i := range lags {
		x.patches[i] = lags[i].patches(x.patches[i][:0], &block[i])
		classes, overlap = classes*len(x.patches[i]), overlap || lags[i].byTaps
		chosen[i] = patch{endOut: block[i].outs}
	}
	if c.product.pack == 2 {
		x.patches[0][0].endTap = ceilDiv(block[0].taps, 2)
	}
	// Where a row has several classes, or none, one without terms starts all sums.
	if first && overlap {
		x.addClass(c, block, &chosen, step, rows, true)
	}
	for k := range classes {
		for i := len(lags) - 1; i >= 0; i-- {
			if chosen[i] = x.patches[i][0]; len(x.patches[i]) > 1 {
				chosen[i], k = x.patches[i][k%len(x.patches[i])], k/len(x.patches[i])
			}
		}
		x.addClass(c, block, &chosen, step, rows, first && !overlap)
	}
}

// moveTo sets the origin.
func (x *lagTables) moveTo(origin int) {
	for i := range x.runs {
		x.runs[i].A += origin - x.origin
	}
	x.origin = origin
}

// patches appends those of a stretch: with each output in one, or each tap.
func (l *lag) patches(list []patch, p *stretch) []patch {
	if !l.byTaps {
		for out := range p.outs {
			begin, end := inside(l.position(p.firstOut+out, p.firstTap), l.tapStep, l.size, p.taps)
			if last := len(list) - 1; last >= 0 && list[last].firstTap == begin && list[last].endTap == end {
				list[last].endOut++
			} else {
				list = append(list, patch{out, out + 1, begin, end})
			}
		}
		return list
	}
	for tap := range p.taps {
		begin, end := inside(l.position(p.firstOut, p.firstTap+tap), l.outStep, l.size, p.outs)
		if last := len(list) - 1; last >= 0 && list[last].firstOut == begin && list[last].endOut == end {
			list[last].endTap++
		} else {
			list = append(list, patch{begin, end, tap, tap + 1})
		}
	}
	return list
}

// addClass lists the class of the chosen patches, if it has anything to write.
func (x *lagTables) addClass(c *contraction, block []stretch, chosen *[maxLags]patch, step simd.Row, rows int, starts bool) {
	k := lagClass{class: class{firstRow: len(x.rows), rows: rows, firstRun: len(x.runs)}, terms: 1}
	for _, p := range chosen[:len(block)] {
		k.rows, k.terms = k.rows*(p.endOut-p.firstOut), k.terms*(p.endTap-p.firstTap)
	}
	if k.rows == 0 || k.terms == 0 && !starts {
		return
	}
	if x.addRows(c.lags, block, chosen[:], simd.Row{}, step, rows); k.terms > 0 {
		x.addRuns(block, chosen[:], simd.Run{}, k.firstRun, c.product.depthwise)
	}
	if k.runs = len(x.runs) - k.firstRun; !starts {
		k.beta = 1
	}
	x.classes = append(x.classes, k)
}

// addRows lists the rows of the patches' outputs, from the offsets in at.
func (x *lagTables) addRows(lags []lag, block []stretch, patches []patch, at, step simd.Row, rows int) {
	if len(lags) == 0 {
		for r := range rows {
			x.rows = append(x.rows, simd.Row{A: at.A + r*step.A, C: at.C + r*step.C})
		}
		return
	}
	l, p := &lags[0], &block[0]
	for out := patches[0].firstOut; out < patches[0].endOut; out++ {
		next := simd.Row{A: at.A + out%l.period*p.copyStep + out/l.period*l.shift*p.aStep, C: at.C + out*p.sumsStep}
		x.addRows(lags[1:], block[1:], patches[1:], next, step, rows)
	}
}

// addRuns lists the runs of the patches' taps, from the offsets in at. Those from
// firstRun on that follow each other in both factors become one, unless each must be single.
func (x *lagTables) addRuns(block []stretch, patches []patch, at simd.Run, firstRun int, single bool) {
	p, first, end := &block[0], patches[0].firstTap, patches[0].endTap
	if len(block) > 1 {
		for tap := first; tap < end; tap++ {
			x.addRuns(block[1:], patches[1:], simd.Run{A: at.A + tap*p.aStep, B: at.B + tap*p.bStep}, firstRun, single)
		}
		return
	}
	if single {
		for tap := first; tap < end; tap++ {
			x.runs = append(x.runs, simd.Run{A: at.A + tap*p.aStep, B: at.B + tap*p.bStep})
		}
		return
	}
	run := simd.Run{A: at.A + first*p.aStep, B: at.B + first*p.bStep, K: end - first}
	if len(x.runs) > firstRun {
		if last := &x.runs[len(x.runs)-1]; last.A+last.K*p.aStep == run.A && last.B+last.K*p.bStep == run.B {
			last.K += run.K
			return
		}
	}
	x.runs = append(x.runs, run)
}
