package simd

import (
	"unsafe"

	"github.com/dnngen/dnngen/internal/dtype"
)

// Block locates a matrix: element (r, c) is element Offset + r*Row + c*Col from
// Base. A stride may be 0 or negative.
type Block struct {
	Base             unsafe.Pointer
	Offset, Row, Col int
}

func (b Block) index(r, c int) int { return b.Offset + r*b.Row + c*b.Col }

// Load converts a block of type t to rows of f32 that are ld elements apart.
func (k *Kernels) Load(t dtype.Type, dst *float32, ld int, src Block, rows, cols int) {
	loadScalar(t, dst, ld, src, rows, cols)
}

// Store converts rows of f32 that are ld elements apart to a block of type t.
func (k *Kernels) Store(t dtype.Type, dst Block, src *float32, ld, rows, cols int, stream bool) {
	storeScalar(t, dst, src, ld, rows, cols)
}

// Copy moves the bits of a block of type t.
func (k *Kernels) Copy(t dtype.Type, dst, src Block, rows, cols int, stream bool) {
	copyScalar(t.Bits(), dst, src, rows, cols)
}

// PackS16 converts rows of whole numbers to the A of GemmS16.
func (k *Kernels) PackS16(dst unsafe.Pointer, ldDst int, src *float32, ld, rows, cols int) {
	packS16Scalar(dst, ldDst, src, ld, rows, cols)
}

// PackS16Pairs converts rows of whole numbers to the B of GemmS16.
func (k *Kernels) PackS16Pairs(dst unsafe.Pointer, ldDst int, src *float32, ld, rows, cols int) {
	packS16PairsScalar(dst, ldDst, src, ld, rows, cols)
}
