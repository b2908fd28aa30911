//go:build goexperiment.simd

package gopeers

// SIMD reports whether the program was built with GOEXPERIMENT=simd, which GoMLX's
// vector kernels need.
const SIMD = true
