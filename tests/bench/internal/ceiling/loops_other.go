//go:build !amd64

package ceiling

import "github.com/dnngen/dnngen/backends/cpu"

// Peaks returns a loop for each type that the instruction set multiplies directly.
func Peaks(cpu.ISA) []Peak { return nil }

// Movers returns the loops that only read, and those that copy.
func Movers(cpu.ISA) (reads, copies []Mover) { return nil, nil }
