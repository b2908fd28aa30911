package simd

import "unsafe"

// Tile holds the arguments of a contraction microkernel, which leaves it
// unchanged and computes
//
//	C[m, n] = Init[m, n] + sum over k of A[m, k] * B[k, n]
//
// for M >= 1, 1 <= N <= Kernels.NR and K >= 0. Elements have 4 bytes, and are
// adjacent within a row.
type Tile struct {
	// Init may be C, or nil for zeros.
	A, B, C, Init unsafe.Pointer
	M, N, K       int
	// The distances in bytes between rows. LDInit is 0 for a bias.
	LDA, LDB, LDC, LDInit int
	// Prefetch is nil, or the next panel of B: K rows, LDB apart, that are
	// fetched to L2 bit by bit over the call, unless M is under 3.
	Prefetch unsafe.Pointer
}

const portableMR, portableNR = 2, 16

// at returns element c of the row that starts offset bytes from p.
func at[T any](p unsafe.Pointer, offset, c int) *T {
	var element T
	return (*T)(unsafe.Add(p, offset+c*int(unsafe.Sizeof(element))))
}

// gemmF32Portable works on 2×4 sums at a time, which fit the scalar registers
// of every platform. At a ragged edge it repeats the last row or column.
func gemmF32Portable(t *Tile) {
	for m := 0; m < t.M; m += 2 {
		last := min(m+1, t.M-1)
		for n := 0; n < t.N; n += 4 {
			var sums [2][4]float32
			cols := min(4, t.N-n)
			switch {
			case t.K == 0:
			case cols == 4:
				sums = dot2x4(t, m, last, n)
			default:
				for c := range cols {
					sums[0][c], sums[1][c] = dot2x1(t, m, last, n+c)
				}
			}
			for r := m; r <= last; r++ {
				for c := range cols {
					finish(t, r, n+c, sums[r-m][c])
				}
			}
		}
	}
}

func dot2x4(t *Tile, m0, m1, n int) [2][4]float32 {
	a0 := unsafe.Slice(at[float32](t.A, m0*t.LDA, 0), t.K)
	a1 := unsafe.Slice(at[float32](t.A, m1*t.LDA, 0), t.K)[:len(a0)]
	panel, ldb := unsafe.Add(t.B, 4*n), t.LDB
	var c00, c01, c02, c03, c10, c11, c12, c13 float32
	for k, x := range a0 {
		y, b := a1[k], at[[4]float32](panel, k*ldb, 0)
		c00, c10 = c00+x*b[0], c10+y*b[0]
		c01, c11 = c01+x*b[1], c11+y*b[1]
		c02, c12 = c02+x*b[2], c12+y*b[2]
		c03, c13 = c03+x*b[3], c13+y*b[3]
	}
	return [2][4]float32{{c00, c01, c02, c03}, {c10, c11, c12, c13}}
}

func dot2x1(t *Tile, m0, m1, n int) (c0, c1 float32) {
	for k := range t.K {
		b := *at[float32](t.B, k*t.LDB, n)
		c0 += *at[float32](t.A, m0*t.LDA, k) * b
		c1 += *at[float32](t.A, m1*t.LDA, k) * b
	}
	return c0, c1
}

func gemmS16Portable(t *Tile) {
	for m := range t.M {
		var sums [portableNR]int32
		for k := range t.K {
			a := at[[2]int16](t.A, m*t.LDA, k)
			a0, a1 := int32(a[0]), int32(a[1])
			b := unsafe.Slice(at[[2]int16](t.B, k*t.LDB, 0), t.N)
			for n := range sums[:len(b)] {
				sums[n] += a0*int32(b[n][0]) + a1*int32(b[n][1])
			}
		}
		for n, sum := range sums[:t.N] {
			finish(t, m, n, sum)
		}
	}
}

// finish sets C[m, n] = Init[m, n] + sum.
func finish[T float32 | int32](t *Tile, m, n int, sum T) {
	if t.Init != nil {
		sum += *at[T](t.Init, m*t.LDInit, n)
	}
	*at[T](t.C, m*t.LDC, n) = sum
}
