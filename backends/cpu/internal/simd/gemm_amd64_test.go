//go:build !purego

package simd

import (
	"math/rand/v2"
	"testing"

	"github.com/dnngen/dnngen/internal/vector"
)

// Kernels passes this microkernel over on a CPU with VNNI.
func TestGemmS16WithoutVNNI(t *testing.T) {
	if Best() < vector.AVX512 {
		t.Skip("the CPU lacks AVX-512")
	}
	testGemmS16(t, gemmS16AVX512, nrAVX512, rand.New(rand.NewPCG(1, 2)))
}
