package vector

import (
	"math"
	"unsafe"
)

// Interpret runs the routine one element at a time. It is the simple loop that
// every compiled routine equals, up to rounding and the sign of a zero.
func (r *Routine) Interpret(c *Call) {
	var buffer [256]float32 // spares all but huge routines an allocation
	values := buffer[:]
	if len(r.Nodes) > len(values) {
		values = make([]float32, len(r.Nodes))
	}
	for row := range c.Rows {
		if r.Form == Along {
			r.reduce(c, values, row, 0)
			continue
		}
		for col := range c.Cols {
			if r.Form == Across {
				r.reduce(c, values, row, col)
			} else {
				*c.Out.at(row, 0, col) = r.eval(c, values, row, 0, col)
			}
		}
	}
}

// reduce computes Out[row, col] for Along or Across.
func (r *Routine) reduce(c *Call, values []float32, row, col int) {
	out := c.Out.at(row, 0, col)
	total := r.Reduce.Identity()
	if c.Flags&Accumulate != 0 {
		total = *out
	}
	depth := 0
	position, count := &col, c.Cols
	if r.Form == Across {
		position, count = &depth, c.Depth
	}
	for ; *position < count; *position++ {
		e := r.eval(c, values, row, depth, col)
		if r.Keep {
			*c.Keep.at(row, depth, col) = e
		}
		total = r.Reduce.Apply(total, e, 0)
	}
	*out = total
}

// eval returns e(row, depth, col), leaving the value of each node in values.
func (r *Routine) eval(c *Call, values []float32, row, depth, col int) float32 {
	for i, n := range r.Nodes {
		switch n.Op {
		case Input:
			values[i] = *c.In[n.A].at(row, depth, col)
		case Uniform:
			values[i] = unsafe.Slice(c.Uniforms, n.A+1)[n.A]
		case Const:
			values[i] = n.Value
		default:
			var x [3]float32
			for k, operand := range []int{n.A, n.B, n.C}[:n.Op.Arity()] {
				x[k] = values[operand]
			}
			values[i] = n.Op.Apply(x[0], x[1], x[2])
		}
	}
	return values[len(r.Nodes)-1]
}

func (o *Operand) at(row, depth, col int) *float32 {
	return (*float32)(unsafe.Add(o.Data, row*o.Row+depth*o.Depth+col*o.Col))
}

// Identity returns the result of reducing nothing with op, which is Add, Mul,
// Min or Max.
func (op Op) Identity() float32 {
	switch op {
	case Mul:
		return 1
	case Min:
		return float32(math.Inf(1))
	case Max:
		return float32(math.Inf(-1))
	}
	return 0
}

// Apply returns op of as many of a, b and c as it takes, which must be at least
// one. Truth values are 1 and 0.
func (op Op) Apply(a, b, c float32) float32 {
	switch op {
	case Neg:
		return -a
	case Add:
		return a + b
	case Sub:
		return a - b
	case Mul:
		return float32(a * b)
	case Div:
		return a / b
	case Min:
		return min(a, b)
	case Max:
		return max(a, b)
	case Pow:
		return float32(math.Pow(float64(a), float64(b)))
	case Not:
		return truth(a == 0)
	case Less:
		return truth(a < b)
	case LessEqual:
		return truth(a <= b)
	case Equal:
		return truth(a == b)
	case NotEqual:
		return truth(a != b)
	case And:
		return truth(a != 0 && b != 0)
	case Or:
		return truth(a != 0 || b != 0)
	case Select:
		if a != 0 {
			return b
		}
		return c
	}
	return float32(functions[op](float64(a)))
}

var functions = [...]func(float64) float64{
	Abs: math.Abs, Sqrt: math.Sqrt, Floor: math.Floor, Round: math.RoundToEven,
	Exp: math.Exp, Log: math.Log, Tanh: math.Tanh, Erf: math.Erf, Sin: math.Sin, Cos: math.Cos,
}

func truth(holds bool) float32 {
	if holds {
		return 1
	}
	return 0
}
