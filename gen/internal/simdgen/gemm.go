package main

import "fmt"

// product is a kind of contraction over 4-byte elements. All kinds share the
// loops, and differ only in these instructions.
type product struct {
	name string // of the kernel, less the instruction set
	doc  string
	isas []isa
	// add sums two vectors of C's type.
	add string
	// accumulate adds the products of x and y to sum. It may overwrite spare
	// only if needsSpare is set.
	accumulate func(a *asm, x, y, sum, spare string)
	needsSpare bool
}

var products = []product{
	{name: "gemmF32", doc: "is Kernels.GemmF32.", isas: isas, add: "VADDPS", accumulate: fused("VFMADD231PS")},
	{name: "gemmS16VNNI", doc: "is Kernels.GemmS16 for a CPU with VNNI.", isas: []isa{avx512}, add: "VPADDD", accumulate: fused("VPDPWSSD")},
	{name: "gemmS16", doc: "is Kernels.GemmS16.", isas: isas, add: "VPADDD", needsSpare: true,
		accumulate: func(a *asm, x, y, sum, spare string) {
			a.op("VPMADDWD", y, x, spare)
			a.op("VPADDD", spare, sum, sum)
		}},
}

func fused(instruction string) func(a *asm, x, y, sum, spare string) {
	return func(a *asm, x, y, sum, _ string) { a.op(instruction, y, x, sum) }
}

const (
	tileRows = 6
	unroll   = 4
	line     = 64 // bytes of a cache line
)

// tileVectors returns the width of the register tile.
func (s isa) tileVectors() int { return s.bytes / 16 }

// The state of a microkernel. DI holds the Tile, and R8 counts or is scratch.
const (
	aLow, aHigh, lda = "AX", "BX", "CX" // rows 0 and 3 of the block of A, at the current k
	bRow, ldb        = "SI", "DX"
	ahead, aheadStep = "R9", "R13" // what to prefetch of the next panel, and how that moves with k
	cBlock, ldc      = "R10", "R12"
	rowsLeft         = "R11"
	aBlock           = "R14"

	initBlock  = "init-8(SP)"
	aheadBlock = "ahead-16(SP)" // where the next block of rows starts to prefetch
	aheadShare = "share-24(SP)" // how that moves with each block
	aheadEnd   = "end-32(SP)"   // and where it stops
	savedMask  = "lanes-64(SP)" // without mask registers, the lanes of the last vector
	gemmFrame  = 64
)

func field(name string) string { return "Tile_" + name + "(DI)" }

// microkernel writes the function for one product. It picks the code for N's
// number of vectors, which walks down A and C in blocks of up to tileRows rows.
func (a *asm) microkernel(p product) {
	a.function(p.name+a.name, p.doc, "t", "Tile", gemmFrame)
	a.planPrefetch()
	a.op("MOVQ", field("A"), aBlock)
	a.op("MOVQ", field("C"), cBlock)
	a.op("MOVQ", field("M"), rowsLeft)
	a.op("MOVQ", field("LDA"), lda)
	a.op("MOVQ", field("LDB"), ldb)
	a.op("MOVQ", field("LDC"), ldc)
	a.op("MOVQ", field("Init"), "AX")
	a.op("MOVQ", "AX", initBlock)
	a.op("MOVQ", field("N"), "AX")
	for vectors := a.tileVectors(); vectors >= 1; vectors-- {
		a.jump("AX", "JEQ", imm(vectors*a.lanes()), block{vectors: vectors}.width())
	}

	a.comment("N is ragged, so the last vector of each row is masked.")
	a.op("MOVQ", "AX", "BX")
	a.op("ANDQ", imm(a.lanes()-1), "BX")
	mask := block{asm: a, ragged: true, vectors: 1}.mask(0)
	a.laneMask("BX", "R8", mask)
	if p.needsSpare && !a.masks {
		a.op("VMOVUPS", mask, savedMask)
	}
	for vectors := a.tileVectors(); vectors >= 1; vectors-- {
		a.jump("AX", "JGT", imm((vectors-1)*a.lanes()), block{vectors: vectors, ragged: true}.width())
	}
	a.label("done")
	a.ret()

	for _, ragged := range []bool{false, true} {
		for vectors := a.tileVectors(); vectors >= 1; vectors-- {
			block{asm: a, product: p, vectors: vectors, ragged: ragged}.walkRows()
		}
	}
}

// planPrefetch shares the next panel out among the blocks of rows, each of which
// prefetches once for each k. A packed panel is fetched in address order, at the
// pace that ends with the last block. Of a wider one, each block fetches one
// line of every row.
func (a *asm) planPrefetch() {
	width := a.tileVectors() * a.bytes
	a.op("MOVQ", field("Prefetch"), "SI")
	a.op("MOVQ", "SI", aheadBlock)
	a.op("MOVQ", "SI", aheadEnd)
	a.op("TESTQ", "SI", "SI")
	a.op("JEQ", "start")
	a.op("MOVQ", field("LDB"), aheadStep)
	a.op("MOVQ", imm(line), "AX")
	a.op("MOVQ", imm(width), "BX")
	a.jump(aheadStep, "JHI", "BX", "planned")

	a.comment(fmt.Sprintf("step = min(ceil(%d*LDB / M), %d)", tileRows, line))
	a.op("MOVQ", aheadStep, "BX")
	a.op("IMULQ", field("K"), "BX")
	a.op("IMUL3Q", imm(tileRows), aheadStep, "AX")
	a.op("ADDQ", field("M"), "AX")
	a.op("DECQ", "AX")
	a.op("XORL", "DX", "DX")
	a.op("DIVQ", field("M"))
	a.op("MOVQ", imm(line), aheadStep)
	a.op("CMPQ", "AX", aheadStep)
	a.op("CMOVQLT", "AX", aheadStep)
	a.op("MOVQ", aheadStep, "AX")
	a.op("IMULQ", field("K"), "AX")
	a.label("planned")
	a.op("MOVQ", "AX", aheadShare)
	a.op("ADDQ", "BX", aheadEnd)
	a.label("start")
}
