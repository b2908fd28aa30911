package interp

import (
	"github.com/dnngen/dnngen/internal/dtype"
	"github.com/dnngen/dnngen/internal/formula"
	"github.com/dnngen/dnngen/internal/vector"
)

// halfUlps holds the relative and the absolute error of rounding to a 16-bit type.
var halfUlps = map[dtype.Type][2]float64{dtype.F16: {0x1p-11, 0x1p-25}, dtype.BF16: {0x1p-8, 0}}

// term compiles that of a reducer.
func (c *compiler) term(e *formula.Expr) number {
	in, product := c.in, e.Args[0]
	if e.Math != vector.Add || product.Op != formula.OpMath || product.Math != vector.Mul {
		return c.number(product, 0)
	}
	for i, read := range product.Args {
		if read.Op != formula.OpArg || !in.cursor.Present.Has(read.Ref) {
			continue
		}
		slot := &in.p.Slots[in.p.SlotOf(&in.cursor, in.p.Spec.Args[read.Ref])]
		bound, narrow := halfUlps[slot.Desc.Type()]
		if !narrow || !in.exponential(product.Args[1-i], 0) {
			continue
		}
		if in.hasWeights = true; in.RoundsWeights {
			term, value := c.number(product, 0), c.number(read, 0)
			return func() Value { return term().Within(bound[0], bound[1]*value().magnitude()) }
		}
	}
	return c.number(product, 0)
}

// exponential reports whether e is an exp, perhaps times or over one other value.
func (in *Interpreter) exponential(e *formula.Expr, scalings int) bool {
	switch {
	case scalings > 1:
		return false
	case e.Op == formula.OpTensor:
		return in.exponential(in.statement(in.p.Spec.Tensors[e.Ref]).Value, scalings)
	case e.Op != formula.OpMath:
		return false
	case e.Math == vector.Div:
		return in.exponential(e.Args[0], scalings+1)
	case e.Math == vector.Mul:
		return in.exponential(e.Args[0], scalings+1) || in.exponential(e.Args[1], scalings+1)
	}
	return e.Math == vector.Exp
}

// HasWeights reports whether RoundsWeights matters to the outputs evaluated so far.
func (in *Interpreter) HasWeights() bool { return in.hasWeights }
