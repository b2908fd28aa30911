package main

import "fmt"

// block writes the code for one shape of register tile.
type block struct {
	*asm
	product       product
	rows, vectors int
	ragged        bool
}

func (b block) width() string {
	if b.ragged {
		return fmt.Sprint("ragged", b.vectors)
	}
	return fmt.Sprint("whole", b.vectors)
}

func (b block) labelOf(part string) string { return fmt.Sprint(b.width(), "x", b.rows, part) }

// The vector registers hold the sums, a row of B, an element of A, and a spare.
func (b block) capacity() int { return tileRows * b.tileVectors() }

func (b block) sum(way, row, vector int) int { return (way*b.rows+row)*b.vectors + vector }
func (b block) bVector(vector int) string    { return b.v(b.capacity() + vector) }
func (b block) aElement() string             { return b.v(b.capacity() + b.tileVectors()) }
func (b block) spare() string                { return b.v(b.capacity() + b.tileVectors() + 1) }

// ways returns the number of sets of sums. A small tile takes turns between
// several, so that it does not wait for the latency of each addition.
func (b block) ways() int {
	const inFlight = 8
	ways := 1
	for ways < unroll && ways*b.rows*b.vectors < inFlight && 2*ways*b.rows*b.vectors <= b.capacity() {
		ways *= 2
	}
	return ways
}

// mask returns the mask for a vector of a row, if it needs one.
func (b block) mask(vector int) string {
	switch {
	case !b.ragged || vector < b.vectors-1:
		return ""
	case b.masks:
		return "K1"
	}
	return b.spare()
}

// restoreMask reloads a mask that shares its register with the products.
func (b block) restoreMask() {
	if b.ragged && !b.masks && b.product.needsSpare {
		b.op("VMOVUPS", savedMask, b.spare())
	}
}

// walkRows takes full blocks while two or more are left. It halves what is then
// over one block, so that no block is tiny.
func (b block) walkRows() {
	b.label(b.width())
	b.op("MOVQ", aheadBlock, ahead)
	b.jump(ahead, "JCS", aheadEnd, b.width()+"share")
	b.op("MOVQ", "DI", ahead)
	b.op("XORL", aheadStep, aheadStep)
	b.op("JMP", b.width()+"rows")
	b.label(b.width() + "share")
	b.op("MOVQ", aheadShare, "R8")
	b.op("ADDQ", "R8", aheadBlock)
	b.label(b.width() + "rows")
	b.rows = tileRows
	b.jump(rowsLeft, "JGE", imm(2*tileRows-1), b.labelOf(""))
	b.op("LEAQ", at(1, rowsLeft), "R8")
	b.op("SHRQ", "$1", "R8")
	b.op("CMPQ", rowsLeft, imm(tileRows))
	b.op("CMOVQLE", rowsLeft, "R8")
	for b.rows = 1; b.rows <= tileRows; b.rows++ {
		b.jump("R8", "JEQ", imm(b.rows), b.labelOf(""))
	}
	b.op("JMP", "done")
	for b.rows = tileRows; b.rows >= 1; b.rows-- {
		b.label(b.labelOf(""))
		b.begin()
		b.contract()
		b.finish()
	}
}

// begin clears the sums, and prefetches the rows of C.
func (b block) begin() {
	b.op("MOVQ", aBlock, aLow)
	if b.rows > 3 {
		b.op("LEAQ", mem(0, aLow, lda, 2), aHigh)
		b.op("ADDQ", lda, aHigh)
	}
	b.op("MOVQ", field("B"), bRow)
	b.op("MOVQ", cBlock, "R8")
	for row := range b.rows {
		if row > 0 {
			b.op("ADDQ", ldc, "R8")
		}
		for offset := 0; offset < b.vectors*b.bytes; offset += line {
			b.op("PREFETCHT0", at(offset, "R8"))
		}
	}
	for n := range b.ways() * b.rows * b.vectors {
		b.zero(n)
	}
}

// contract writes the loop over k: unrolled, and then one at a time.
func (b block) contract() {
	b.op("MOVQ", field("K"), "R8")
	b.op("SUBQ", imm(unroll), "R8")
	b.op("JLT", b.labelOf("rest"))
	b.op("PCALIGN", "$32")
	b.label(b.labelOf("loop"))
	for k := range unroll {
		b.prefetch(k)
		b.step(k)
	}
	b.advanceA(unroll)
	b.op("SUBQ", imm(unroll), "R8")
	b.op("JGE", b.labelOf("loop"))

	b.label(b.labelOf("rest"))
	b.op("ADDQ", imm(unroll), "R8")
	b.op("JEQ", b.labelOf("end"))
	b.label(b.labelOf("one"))
	b.step(0)
	b.advanceA(1)
	b.op("DECQ", "R8")
	b.op("JNE", b.labelOf("one"))
	b.label(b.labelOf("end"))
}

// prefetch fetches B some rows ahead to L1, and a little of the next panel to
// L2. A block of under 3 rows is bound by its loads, and goes faster without.
func (b block) prefetch(k int) {
	if b.rows < 3 {
		return
	}
	b.op("PREFETCHT1", mem(0, ahead, aheadStep, k%2))
	if k%2 == 1 {
		b.op("LEAQ", mem(0, ahead, aheadStep, 2), ahead)
	}
	for offset := 0; offset < b.vectors*b.bytes; offset += line {
		b.op("PREFETCHT0", mem(offset, bRow, ldb, 8))
	}
}

// step adds the outer product of a column of A and a row of B to the sums.
func (b block) step(k int) {
	b.restoreMask()
	for vector := range b.vectors {
		b.load(at(vector*b.bytes, bRow), b.mask(vector), b.bVector(vector))
	}
	b.op("ADDQ", ldb, bRow)
	for row := range b.rows {
		b.op("VBROADCASTSS", mem(4*k, []string{aLow, aHigh}[row/3], lda, row%3), b.aElement())
		for vector := range b.vectors {
			b.product.accumulate(b.asm, b.aElement(), b.bVector(vector), b.v(b.sum(k%b.ways(), row, vector)), b.spare())
		}
	}
}

func (b block) advanceA(steps int) {
	b.op("ADDQ", imm(4*steps), aLow)
	if b.rows > 3 {
		b.op("ADDQ", imm(4*steps), aHigh)
	}
}

// finish adds Init to the sums, stores them, and moves on to the next block.
func (b block) finish() {
	size := b.rows * b.vectors
	for ways := b.ways() / 2; ways >= 1; ways /= 2 {
		for n := range ways * size {
			b.op(b.product.add, b.v(ways*size+n), b.v(n), b.v(n))
		}
	}
	b.restoreMask()
	b.op("MOVQ", initBlock, "R8")
	b.op("TESTQ", "R8", "R8")
	b.op("JEQ", b.labelOf("store"))
	b.op("MOVQ", field("LDInit"), "AX")
	for row := range b.rows {
		for vector := range b.vectors {
			term, sum := at(vector*b.bytes, "R8"), b.v(b.sum(0, row, vector))
			if mask := b.mask(vector); mask != "" {
				b.load(term, mask, b.aElement())
				term = b.aElement()
			}
			b.op(b.product.add, term, sum, sum)
		}
		b.op("ADDQ", "AX", "R8")
	}
	b.op("MOVQ", "R8", initBlock)

	b.label(b.labelOf("store"))
	for row := range b.rows {
		for vector := range b.vectors {
			b.store(b.v(b.sum(0, row, vector)), b.mask(vector), at(vector*b.bytes, cBlock))
		}
		b.op("ADDQ", ldc, cBlock)
	}
	b.op("IMUL3Q", imm(b.rows), lda, "R8")
	b.op("ADDQ", "R8", aBlock)
	b.op("SUBQ", imm(b.rows), rowsLeft)
	b.op("JNE", b.width())
	b.ret()
}
