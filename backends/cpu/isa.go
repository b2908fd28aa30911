package cpu

import (
	"os"
	"strconv"
	"strings"

	"github.com/dnngen/dnngen/backends/cpu/internal/simd"
	"github.com/dnngen/dnngen/internal/fault"
	"github.com/dnngen/dnngen/internal/vector"
)

// ISA is an instruction set.
type ISA uint8

// The instruction sets.
const (
	Portable ISA = iota + 1 // plain Go
	AVX2                    // with FMA, F16C and BMI2
	AVX512                  // F, BW, DQ and VL
)

func (isa ISA) inner() vector.ISA { return vector.ISA(isa - Portable) }

// String returns the name that DNNGEN_ISA takes, such as "avx2".
func (isa ISA) String() string {
	if isa < Portable || isa > AVX512 {
		return "ISA(" + strconv.Itoa(int(isa)) + ")"
	}
	return isa.inner().String()
}

// ISAs lists the instruction sets that this CPU and this build can run and that
// DNNGEN_ISA allows, best first. The last is always [Portable].
func ISAs() []ISA {
	limit, _ := capOfEnvironment() // New reports a bad value
	var list []ISA
	for isa := min(limit, bestISA()); isa >= Portable; isa-- {
		list = append(list, isa)
	}
	return list
}

func bestISA() ISA { return Portable + ISA(simd.Best()) }

// capOfEnvironment returns the best instruction set that DNNGEN_ISA allows, which
// is Portable if that is bad.
func capOfEnvironment() (ISA, error) {
	text := os.Getenv("DNNGEN_ISA")
	switch strings.ToLower(text) {
	case "", "avx512":
		return AVX512, nil
	case "avx2":
		return AVX2, nil
	case "neon", "portable": // arm64 runs plain Go
		return Portable, nil
	}
	return Portable, fault.Invalid("DNNGEN_ISA is %q, but must be avx512, avx2, neon or portable", text)
}

func chooseISA(wanted ISA) (ISA, error) {
	limit, err := capOfEnvironment()
	switch {
	case err != nil:
		return 0, err
	case wanted == 0:
		return min(limit, bestISA()), nil
	case wanted > AVX512:
		return 0, fault.Invalid("%v is not an instruction set", wanted)
	case wanted > bestISA():
		return 0, fault.New(fault.ErrUnavailable, "%v was asked for, but this CPU and build go up to %v", wanted, bestISA())
	case wanted > limit:
		return 0, fault.New(fault.ErrUnavailable, "%v was asked for, but DNNGEN_ISA allows only up to %v", wanted, limit)
	}
	return wanted, nil
}
