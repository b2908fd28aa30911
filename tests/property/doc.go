// Package property compares the CPU engine with the float64 interpreter on seeded
// random problems, which are larger and more varied than those of a generated
// package's own tests. It covers the standard primitives, formulas that are chosen
// to be hard to lower, and random formulas.
//
//	go test ./tests/property -run 'TestStandard/matmul' -cases 2000 -seed 7
//	go test ./tests/property -run TestRandomFormulas -formulas 5000
//	go test ./tests/property -run TestCompiledFormulas -compiled
package property
