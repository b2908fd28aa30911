// Package property compares an engine with the float64 interpreter on seeded
// random problems, which are larger and more varied than those of a generated
// package's own tests. It covers the standard primitives, formulas that are chosen
// to be hard to lower, and random formulas. The engine is the CPU's, unless
// DNNGEN_ENGINE names another.
//
//	go test ./tests/property -run 'TestStandard/matmul' -cases 2000 -seed 7
//	go test ./tests/property -run TestRandomFormulas -formulas 5000
//	go test ./tests/property -run TestCompiledFormulas -compiled
//	DNNGEN_ENGINE=opencl go test ./tests/property -run TestStandard -cases 10
package property
