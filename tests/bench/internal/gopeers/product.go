// Package gopeers multiplies f32 matrices with other libraries in pure Go.
package gopeers

import "runtime/debug"

// A Product is Dst = A B for each of Batch row-major matrices: A is M×K, and B is
// K×N, or N×K if it is Transposed.
type Product struct {
	Batch, M, N, K int
	Transposed     bool
	A, B, Dst      []float32
}

// A Peer is a library that is ready for one Product. It uses GOMAXPROCS threads.
type Peer struct {
	Name string
	// Run is the call to time.
	Run func() error
	// Store is Run, but is sure to leave the result in Dst.
	Store func() error
}

// version returns that of a module which the program links.
func version(module string) string {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, dep := range info.Deps {
			if dep.Path == module {
				return dep.Version
			}
		}
	}
	return "(unknown version)"
}
