package ceiling

import (
	features "golang.org/x/sys/cpu"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/tests/bench/internal/results"
)

// chains is the number of accumulators in each peak loop: more than the latency
// of an instruction times the ports that take it.
const (
	chainsAVX2   = 12
	chainsAVX512 = 16
)

// Peaks returns a loop for each type that the instruction set multiplies directly.
func Peaks(isa cpu.ISA) (peaks []Peak) {
	switch isa {
	case cpu.AVX2:
		peaks = []Peak{{results.PeakF32, chainsAVX2 * 8 * 2, f32AVX2}, {results.PeakInt8, chainsAVX2 * 32 * 2, int8AVX2}}
	case cpu.AVX512:
		peaks = []Peak{{results.PeakF32, chainsAVX512 * 16 * 2, f32AVX512}}
		if features.X86.HasAVX512BF16 {
			peaks = append(peaks, Peak{results.PeakBF16, chainsAVX512 * 32 * 2, bf16AVX512})
		}
		if features.X86.HasAVX512VNNI {
			peaks = append(peaks, Peak{results.PeakInt8, chainsAVX512 * 64 * 2, int8AVX512})
		}
	}
	return peaks
}

// Movers returns the loops that only read, and those that copy.
func Movers(isa cpu.ISA) (reads, copies []Mover) {
	switch isa {
	case cpu.AVX2:
		return []Mover{readAVX2}, []Mover{copyAVX2, streamAVX2}
	case cpu.AVX512:
		return []Mover{readAVX512}, []Mover{copyAVX512, streamAVX512}
	}
	return nil, nil
}

func f32AVX2(iterations int)
func int8AVX2(iterations int)
func f32AVX512(iterations int)
func bf16AVX512(iterations int)
func int8AVX512(iterations int)

func readAVX2(dst, src []byte)
func copyAVX2(dst, src []byte)
func streamAVX2(dst, src []byte)
func readAVX512(dst, src []byte)
func copyAVX512(dst, src []byte)
func streamAVX512(dst, src []byte)
