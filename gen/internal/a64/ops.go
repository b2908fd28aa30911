package a64

import (
	"strconv"
	"strings"
)

// Op is a vector operation with a fixed arrangement of lanes.
type Op struct {
	// syntax has $0, $1 and so on for the operands.
	syntax string
	// word is the encoding with every field zero, or 0 if Go's assembler knows the
	// instruction.
	word   uint32
	fields []field
}

// field places an operand, which lies between least and most, in a word.
type field struct {
	least, most int
	place       func(int) int
}

var (
	rd         = field{0, 31, func(v int) int { return v }}
	rn         = field{0, 31, func(v int) int { return v << 5 }}
	rm         = field{0, 31, func(v int) int { return v << 16 }}
	lane32     = field{0, 3, func(i int) int { return i&1<<21 | i>>1<<11 }}
	rightShift = field{1, 32, func(n int) int { return (32 - n) << 16 }}
)

// encoded lists the operations that are printed as words.
var encoded []*Op

func encode(syntax string, word uint32, fields ...field) *Op {
	op := &Op{syntax, word, fields}
	encoded = append(encoded, op)
	return op
}

func unary(name, to, from string, word uint32) *Op {
	return encode(name+" v$0."+to+", v$1."+from, word, rd, rn)
}

func binary(name, to, from string, word uint32) *Op {
	return encode(name+" v$0."+to+", v$1."+from+", v$2."+from, word, rd, rn, rm)
}

func known(name, arrangement string) *Op {
	return &Op{syntax: strings.ReplaceAll(name+" V$2.T, V$1.T, V$0.T", ".T", "."+arrangement)}
}

// Operations on f32.
var (
	FAdd          = binary("fadd", "4s", "4s", 0x4e20d400)
	FSub          = binary("fsub", "4s", "4s", 0x4ea0d400)
	FMul          = binary("fmul", "4s", "4s", 0x6e20dc00)
	FDiv          = binary("fdiv", "4s", "4s", 0x6e20fc00)
	FMin          = binary("fmin", "4s", "4s", 0x4ea0f400) // NaN if either operand is
	FMax          = binary("fmax", "4s", "4s", 0x4e20f400)
	FEqual        = binary("fcmeq", "4s", "4s", 0x4e20e400)
	FGreater      = binary("fcmgt", "4s", "4s", 0x6ea0e400)
	FGreaterEqual = binary("fcmge", "4s", "4s", 0x6e20e400)
	FNeg          = unary("fneg", "4s", "4s", 0x6ea0f800)
	FSqrt         = unary("fsqrt", "4s", "4s", 0x6ea1f800)
	FFloor        = unary("frintm", "4s", "4s", 0x4e219800)
	FRound        = unary("frintn", "4s", "4s", 0x4e218800)
	FMulAdd       = known("VFMLA", "S4") // adds the product to the destination
	FMulSub       = known("VFMLS", "S4") // takes it away
	FMulAddLane   = encode("fmla v$0.4s, v$1.4s, v$2.s[$3]", 0x4f801000, rd, rn, rm, lane32)
)

// Operations on bits.
var (
	Move = &Op{syntax: "VMOV V$1.B16, V$0.B16"}
	Not  = unary("mvn", "16b", "16b", 0x6e205800)
	And  = known("VAND", "B16")
	Or   = known("VORR", "B16")
	Xor  = known("VEOR", "B16")
	// Select takes the first source where the destination has a 1, and else the second.
	Select = known("VBSL", "B16")
	// InsertIf takes the first source where the second has a 1, and InsertUnless a 0.
	InsertIf, InsertUnless = known("VBIT", "B16"), known("VBIF", "B16")
)

// Operations on 32-bit integers.
var (
	Add             = known("VADD", "S4")
	Sub             = known("VSUB", "S4")
	Mul             = binary("mul", "4s", "4s", 0x4ea09c00)
	ShiftLeft       = &Op{syntax: "VSHL $$2, V$1.S4, V$0.S4"}
	ShiftRight      = &Op{syntax: "VUSHR $$2, V$1.S4, V$0.S4"}
	ShiftRightSigns = encode("sshr v$0.4s, v$1.4s, #$2", 0x4f200400, rd, rn, rightShift)
	ToFloat         = unary("scvtf", "4s", "4s", 0x4e21d800)
)

// with returns the operation's text and encoding for some operands.
func (op *Op) with(operands []int) (string, uint32) {
	var text []byte
	for i := 0; i < len(op.syntax); i++ {
		if c := op.syntax[i]; c != '$' || op.syntax[i+1] == '$' {
			text = append(text, c)
			continue
		}
		i++
		text = strconv.AppendInt(text, int64(operands[op.syntax[i]-'0']), 10)
	}
	word := op.word
	for i, f := range op.fields {
		word |= uint32(f.place(operands[i]))
	}
	return string(text), word
}
