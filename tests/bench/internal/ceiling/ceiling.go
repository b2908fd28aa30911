// Package ceiling has loops that go as fast as the processor can: arithmetic on
// registers alone, and reads and copies with no arithmetic. Only amd64 has any.
package ceiling

// A Peak is a loop of independent multiply-adds.
type Peak struct {
	Name       string
	Operations int // in one iteration, two for each product
	Loop       func(iterations int)
}

// A Mover reads src, and may write as many bytes to dst. Both are aligned to 64
// bytes, and their length is a positive multiple of 256.
type Mover func(dst, src []byte)
