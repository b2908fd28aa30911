//go:build !purego

package simd

import "github.com/dnngen/dnngen/internal/vector"

// detect has nothing to ask, as Go itself needs NEON.
func detect() vector.ISA { return vector.NEON }

// cacheSizes cannot read the sizes, which arm64 shows only to the kernel.
func cacheSizes() (l1, l2, l3 int) { return typicalL1, typicalL2, typicalL3 }

// useAssembly leaves the portable kernels in place.
func (k *Kernels) useAssembly() {}

// fence has nothing to wait for, as no store is non-temporal.
func fence() {}
