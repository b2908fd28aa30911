package simd

import (
	"fmt"
	"math/rand/v2"
	"testing"
	"unsafe"
)

func TestGemmF32(t *testing.T) {
	eachISA(t, func(t *testing.T, k *Kernels, random *rand.Rand) {
		// Small whole numbers sum exactly in any order.
		draw := func() float32 { return float32(random.IntN(201) - 100) }
		testGemm(t, k.GemmF32, k.NR, random, draw, func(a, b float32) float32 { return a * b })
	})
}

func TestGemmS16(t *testing.T) {
	eachISA(t, func(t *testing.T, k *Kernels, random *rand.Rand) { testGemmS16(t, k.GemmS16, k.NR, random) })
}

func testGemmS16(t *testing.T, gemm func(*Tile), nr int, random *rand.Rand) {
	draw := func() int32 {
		const leastPair = -1<<31 | 1<<15 // its square overflows
		if random.IntN(8) == 0 {
			return leastPair
		}
		return int32(random.Uint32())
	}
	testGemm(t, gemm, nr, random, draw, func(a, b int32) int32 { return int32(int16(a))*int32(int16(b)) + (a>>16)*(b>>16) })
}

func testGemm[T float32 | int32](t *testing.T, gemm func(*Tile), nr int, random *rand.Rand, draw func() T, product func(a, b T) T) {
	arenas := [...]arena{newArena(t), newArena(t), newArena(t), newArena(t)}
	matrix := func(i, rows, cols, ld int) buffer {
		b := arenas[i].take(random, 4*extent(rows, cols, ld))
		for r := range rows {
			for c := range cols {
				*at[T](b.base(), 4*r*ld, c) = draw()
			}
		}
		return b
	}
	for _, m := range []int{1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 31} {
		for n := 1; n <= nr; n++ {
			for _, depth := range []int{random.IntN(4), 4 + random.IntN(20)} {
				lda, ldb, ldc := depth+random.IntN(3), n+random.IntN(2)*70, n+random.IntN(3)
				c := matrix(0, m, n, ldc)
				tile := Tile{
					A: matrix(1, m, depth, lda).base(), B: matrix(2, depth, n, ldb).base(), C: c.base(),
					M: m, N: n, K: depth, LDA: 4 * lda, LDB: 4 * ldb, LDC: 4 * ldc,
				}
				switch random.IntN(4) {
				case 0:
					tile.Init, tile.LDInit = tile.C, tile.LDC
				case 1:
					tile.Init = matrix(3, 1, n, 0).base()
				case 2:
					tile.Init, tile.LDInit = matrix(3, m, n, n+5).base(), 4*(n+5)
				}
				if random.IntN(2) == 0 {
					tile.Prefetch = tile.B
				}

				want := c.clone()
				for i := range m {
					for j := range n {
						var sum T
						if tile.Init != nil {
							sum = *at[T](tile.Init, i*tile.LDInit, j)
						}
						for l := range depth {
							sum += product(*at[T](tile.A, i*tile.LDA, l), *at[T](tile.B, l*tile.LDB, j))
						}
						*at[T](want.base(), i*tile.LDC, j) = sum
					}
				}
				before := tile
				gemm(&tile)
				if !c.equal(want) || tile != before {
					t.Fatalf("wrong C, or a changed tile, for %+v", before)
				}
			}
		}
	}
}

// aligned returns n elements that start on a cache line, each of them v.
func aligned(n int, v float32) *float32 {
	room := make([]float32, n+cacheLine/4)
	for i := range room {
		room[i] = v
	}
	first, _ := wholeLines(unsafe.Pointer(&room[0]), 4, len(room))
	return &room[first]
}

// BenchmarkGemm multiplies A by packed panels of B, 64 columns for each of n.
func BenchmarkGemm(b *testing.B) {
	shapes := []struct{ m, depth, cols int }{
		{48, 64, 64}, {48, 128, 64}, {48, 256, 64}, {48, 1024, 64}, {8, 256, 64}, {48, 256, 61},
		{32, 384, 1536}, {128, 768, 3072}, {128, 3072, 768}, {1, 64, 64}, {1, 1024, 64}, {1, 2048, 8192},
	}
	for isa := range Best() + 1 {
		k := For(isa)
		for _, kind := range []struct {
			name       string
			gemm       func(*Tile)
			operations int
		}{{"f32", k.GemmF32, 2}, {"s16", k.GemmS16, 4}} {
			for _, s := range shapes {
				b.Run(fmt.Sprintf("%v/%s/%dx%dx%d", isa, kind.name, s.m, s.depth, s.cols), func(b *testing.B) {
					ldc := (s.cols + 63) &^ 63
					panels, c := unsafe.Pointer(aligned(s.depth*ldc, 1)), unsafe.Pointer(aligned(s.m*ldc, 0))
					tile := &Tile{A: unsafe.Pointer(aligned(s.m*s.depth, 1)), M: s.m, K: s.depth, LDA: 4 * s.depth, LDB: 4 * k.NR, LDC: 4 * ldc}
					for b.Loop() {
						for n := 0; n < s.cols; n += k.NR {
							tile.B, tile.C, tile.N = unsafe.Add(panels, 4*n*s.depth), unsafe.Add(c, 4*n), min(k.NR, s.cols-n)
							tile.Prefetch = nil
							if n+k.NR < s.cols {
								tile.Prefetch = unsafe.Add(tile.B, s.depth*tile.LDB)
							}
							kind.gemm(tile)
						}
					}
					b.ReportMetric(float64(kind.operations*s.m*s.depth*s.cols)*float64(b.N)/float64(b.Elapsed()), "GFLOP/s")
				})
			}
		}
	}
}
