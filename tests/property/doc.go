// Package property compares the CPU engine with the float64 interpreter on seeded
// random problems, which are larger and more varied than those of a generated
// package's own tests. It covers the standard primitives, and formulas that are
// chosen to be hard to lower.
//
//	go test ./tests/property -run 'TestStandard/matmul' -cases 2000 -seed 7
//	go test ./tests/property -run TestCompiledFormulas -compiled
package property
