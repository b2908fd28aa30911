package simd

import (
	"bytes"
	"math/rand/v2"
	"testing"
	"unsafe"

	"github.com/dnngen/dnngen/internal/vector"
)

// eachISA runs a test on every instruction set that the CPU has.
func eachISA(t *testing.T, test func(t *testing.T, k *Kernels, random *rand.Rand)) {
	for isa := range Best().Descending() {
		t.Run(isa.String(), func(t *testing.T) { test(t, For(isa), rand.New(rand.NewPCG(1, 2))) })
	}
}

// arena hands out one buffer at a time, against an unmapped page.
type arena []byte

func newArena(t testing.TB) arena { return guarded(t, 1<<20) }

// buffer is size bytes of an arena, with a margin on the side that is mapped.
type buffer struct {
	all   []byte
	start int
}

// take returns random bytes at the start or the end of the arena.
func (a arena) take(random *rand.Rand, size int) buffer {
	const margin = 128
	size = max(size, 1)
	b := buffer{all: a[:size+margin]}
	if random.IntN(2) == 0 {
		b = buffer{a[len(a)-size-margin:], margin}
	}
	var bits uint64
	for i := range b.all {
		if i%8 == 0 {
			bits = random.Uint64()
		}
		b.all[i], bits = byte(bits), bits>>8
	}
	return b
}

func (b buffer) base() unsafe.Pointer { return unsafe.Pointer(&b.all[b.start]) }
func (b buffer) clone() buffer        { return buffer{bytes.Clone(b.all), b.start} }
func (b buffer) equal(c buffer) bool  { return bytes.Equal(b.all, c.all) }

// extent returns the number of elements from the first of some rows to the last.
func extent(rows, cols, ld int) int {
	if rows == 0 || cols == 0 {
		return 0
	}
	return (rows-1)*ld + cols
}

func TestFor(t *testing.T) {
	for isa := range vector.ISACount {
		if got, want := For(isa).ISA, Best().Within(isa); got != want {
			t.Errorf("For(%v) has the instruction set %v, want %v", isa, got, want)
		}
	}
}

func TestCacheSizes(t *testing.T) {
	t.Logf("%v: L1 %d, L2 %d, L3 %d", Best(), L1, L2, L3)
	if L1 < 8<<10 || L2 < L1 || L3 < L1 {
		t.Error("the sizes are not those of caches")
	}
}
