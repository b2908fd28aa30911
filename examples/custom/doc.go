// Package custom adds to dnngen from a module of its own, in each of the four ways.
//
//	residual_rms_norm.toml  a formula: a residual connection and RMS norm in one pass
//	pixel_shuffle.toml      a formula that only moves data
//	cosine.toml             a formula that runs on the int8 matrix kernels
//	activations.toml        a scalar function, for formulas and as a post-op
//	matvec/                 handwritten kernels for the standard matmul
//	reservoir.toml          no formula: reservoir/impl_composed.go composes matmul
//	                        and leaky_step.toml
//
// The tests run on the CPU and on each GPU engine that the machine has, or only on
// the one that DNNGEN_ENGINE names. For the speed of the fused primitives:
//
//	go test -run '^$' -bench Ratios
package custom

//go:generate go tool dnngen .
