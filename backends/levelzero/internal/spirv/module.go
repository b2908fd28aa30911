package spirv

import (
	"encoding/binary"
	"slices"

	"github.com/dnngen/dnngen/backends/internal/gpu/ir"
)

// section is a run of instructions.
type section []uint32

func (s *section) add(op opcode, operands ...uint32) {
	*s = append(append(*s, uint32(len(operands)+1)<<16|uint32(op)), operands...)
}

// text returns a literal string: its bytes and at least one zero, in whole words.
func text(s string) []uint32 {
	words := make([]uint32, len(s)/4+1)
	for i := range len(s) {
		words[i/4] |= uint32(s[i]) << (i % 4 * 8)
	}
	return words
}

// module holds what stands outside functions, and hands out ids.
type module struct {
	lastID       uint32
	decorations  section
	declarations section // of types, constants and global variables
	declared     map[declaration]uint32
	builtIns     map[uint32]uint32
}

// declaration identifies a type or a constant, which may be declared only once.
type declaration struct {
	op       opcode
	operands [3]uint32
}

func (m *module) newID() uint32 {
	m.lastID++
	return m.lastID
}

// declare returns the id of a declaration, whose operand number at is that id.
func (m *module) declare(op opcode, at int, operands ...uint32) uint32 {
	key := declaration{op: op}
	copy(key.operands[:], operands)
	id, ok := m.declared[key]
	if !ok {
		id = m.newID()
		m.declared[key] = id
		m.declarations.add(op, slices.Insert(operands, at, id)...)
	}
	return id
}

var storageClasses = map[ir.Type]uint32{ir.Global: storageCrossWorkgroup, ir.Local: storageWorkgroup}

func (m *module) typeOf(t ir.Type) uint32 {
	switch {
	case t == ir.Void:
		return m.declare(opTypeVoid, 0)
	case t == ir.Bool:
		return m.declare(opTypeBool, 0)
	case t == ir.F32:
		return m.declare(opTypeFloat, 0, 32)
	case t == ir.Global || t == ir.Local:
		return m.pointer(storageClasses[t], m.typeOf(ir.I8))
	case t.Lanes() > 1:
		return m.vector(t.Scalar(), t.Lanes())
	}
	return m.declare(opTypeInt, 0, uint32(8*t.Bytes()), 0)
}

func (m *module) vector(t ir.Type, lanes int) uint32 {
	return m.declare(opTypeVector, 0, m.typeOf(t), uint32(lanes))
}

func (m *module) pointer(storage, pointee uint32) uint32 {
	return m.declare(opTypePointer, 0, storage, pointee)
}

func (m *module) constant(t ir.Type, bits uint64) uint32 {
	switch {
	case t == ir.Bool && bits != 0:
		return m.declare(opConstantTrue, 1, m.typeOf(t))
	case t == ir.Bool:
		return m.declare(opConstantFalse, 1, m.typeOf(t))
	case t == ir.I64:
		return m.declare(opConstant, 1, m.typeOf(t), uint32(bits), uint32(bits>>32))
	}
	return m.declare(opConstant, 1, m.typeOf(t), uint32(bits))
}

// global declares a variable outside functions.
func (m *module) global(storage, pointee uint32) uint32 {
	id := m.newID()
	m.declarations.add(opVariable, m.pointer(storage, pointee), id, storage)
	return id
}

// builtIn returns the variable that holds a built-in vector of three sizes. Some
// compilers know it only by the name under which it is imported.
func (m *module) builtIn(which uint32, name string) uint32 {
	id, ok := m.builtIns[which]
	if !ok {
		id = m.global(storageInput, m.vector(ir.I64, 3))
		m.builtIns[which] = id
		m.decorations.add(opDecorate, id, decorationBuiltIn, which)
		m.decorations.add(opDecorate, id, decorationConstant)
		m.decorations.add(opDecorate, slices.Concat([]uint32{id, decorationLinkage}, text(name), []uint32{linkageImport})...)
	}
	return id
}

// encode returns a whole module.
func (m *module) encode(sections ...section) []byte {
	words := append(section{magic, version1_0, 0, m.lastID + 1, 0}, slices.Concat(sections...)...)
	data := make([]byte, 0, 4*len(words))
	for _, word := range words {
		data = binary.NativeEndian.AppendUint32(data, word)
	}
	return data
}
