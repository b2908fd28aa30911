package trial

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"unsafe"

	"github.com/dnngen/dnngen/internal/dtype"
	"github.com/dnngen/dnngen/internal/interp"
	"github.com/dnngen/dnngen/internal/invent"
	"github.com/dnngen/dnngen/internal/layout"
	"github.com/dnngen/dnngen/runtime/dnn"
)

const (
	guardBytes = 256
	// guardByte makes NaNs, so that a stray read shows as well as a stray write.
	guardByte = 0xff
)

// Tensor is an engine's tensor, with what it held at first.
type Tensor struct {
	dnn.AnyTensor
	desc    layout.Desc
	initial []byte
	// before and after are the guards around wrapped memory.
	before, after []byte
}

// Allocate returns a tensor in the engine's own memory that holds the given bytes.
func Allocate(s *dnn.Stream, desc *layout.Desc, memory []byte) (*Tensor, error) {
	t, err := dnn.Alloc(s.Engine(), dnn.Desc(*desc))
	if err != nil {
		return nil, err
	}
	if err := dnn.WriteBytes(s, t, memory); err != nil {
		return nil, errors.Join(err, t.Close())
	}
	return &Tensor{AnyTensor: t, desc: *desc, initial: memory}, nil
}

// guarded is Allocate, but puts the tensor between guards on an engine that can wrap
// Go memory. It starts skew words past an aligned address.
func guarded(s *dnn.Stream, desc *layout.Desc, memory []byte, skew int) (*Tensor, error) {
	const alignment = 64
	room := bytes.Repeat([]byte{guardByte}, len(memory)+2*guardBytes+alignment+4*skew)
	start := guardBytes + int(-uintptr(unsafe.Pointer(&room[0]))%alignment) + 4*skew
	end := start + copy(room[start:], memory)
	t, err := dnn.WrapBytes(s.Engine(), room[start:end], dnn.Desc(*desc))
	if errors.Is(err, dnn.ErrUnimplemented) {
		return Allocate(s, desc, memory)
	}
	if err != nil {
		return nil, err
	}
	return &Tensor{t, *desc, memory, room[:start], room[end:]}, nil
}

// read returns the tensor's bytes, unless something was written beside them.
func (t *Tensor) read(s *dnn.Stream) ([]byte, error) {
	stray := func(b byte) bool { return b != guardByte }
	if slices.ContainsFunc(t.before, stray) || slices.ContainsFunc(t.after, stray) {
		return nil, errors.New("the memory beside it was written")
	}
	memory := invent.Poisoned(&t.desc)
	return memory, dnn.ReadBytes(s, t.AnyTensor, memory)
}

// checkInput checks that a run left the tensor alone.
func (t *Tensor) checkInput(s *dnn.Stream) error {
	memory, err := t.read(s)
	if err == nil && !bytes.Equal(memory, t.initial) {
		return errors.New("this input was written")
	}
	return err
}

// checkOutput checks the given elements, and that padding is zero and gaps untouched.
func (t *Tensor) checkOutput(s *dnn.Stream, want []interp.Element) error {
	memory, err := t.read(s)
	if err != nil {
		return err
	}
	if err := Compare(&t.desc, memory, want); err != nil || t.desc.Span() == t.desc.Elements() {
		return err
	}
	rest, what := bytes.Clone(t.initial), "a gap, was written"
	if len(t.desc.Blocks()) > 0 {
		clear(rest)
		what = "padding, is not zero"
	}
	typ := t.desc.Type()
	for _, offset := range invent.Offsets(&t.desc) {
		invent.Store(typ, memory, offset, 0)
		invent.Store(typ, rest, offset, 0)
	}
	for i := range 2*len(memory) - t.desc.Span()*typ.Bits()/4%2 {
		if dtype.Nibble(unsafe.Pointer(&memory[0]), i) != dtype.Nibble(unsafe.Pointer(&rest[0]), i) {
			return fmt.Errorf("offset %d, which is %s", i*4/typ.Bits(), what)
		}
	}
	return nil
}

// Compare returns an error that lists the first elements in memory that are not as
// wanted.
func Compare(desc *layout.Desc, memory []byte, want []interp.Element) error {
	const listed = 4
	got := invent.Decode(desc, memory)
	var wrong []interp.Element
	for _, e := range want {
		if !e.Allows(got[e.Position]) {
			wrong = append(wrong, e)
		}
	}
	if len(wrong) == 0 {
		return nil
	}
	slices.SortFunc(wrong, func(a, b interp.Element) int { return a.Position - b.Position })
	text := fmt.Sprintf("%d of the %d elements checked are wrong", len(wrong), len(want))
	for _, e := range wrong[:min(len(wrong), listed)] {
		text += fmt.Sprintf("\n\t%v is %.9g, want %v", interp.Index(nil, desc.Dims(), e.Position), got[e.Position], e.Value)
	}
	return errors.New(text)
}
