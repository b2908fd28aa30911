package formula

import (
	"math"

	"github.com/dnngen/dnngen/internal/vector"
)

// Apply returns op of x, or of x and y, for an operation from numbers to a number.
func Apply(op vector.Op, x, y float64) float64 {
	switch op {
	case vector.Neg:
		return -x
	case vector.Abs:
		return math.Abs(x)
	case vector.Sqrt:
		return math.Sqrt(x)
	case vector.Floor:
		return math.Floor(x)
	case vector.Round:
		return math.RoundToEven(x)
	case vector.Exp:
		return math.Exp(x)
	case vector.Log:
		return math.Log(x)
	case vector.Tanh:
		return math.Tanh(x)
	case vector.Erf:
		return math.Erf(x)
	case vector.Sin:
		return math.Sin(x)
	case vector.Cos:
		return math.Cos(x)
	case vector.Add:
		return x + y
	case vector.Sub:
		return x - y
	case vector.Mul:
		return float64(x * y) // the conversion forbids fusing, which differs between machines
	case vector.Div:
		return x / y
	case vector.Min:
		return min(x, y)
	case vector.Max:
		return max(x, y)
	}
	return math.Pow(x, y)
}

// Identity returns the result of a reduction by op that has no terms.
func Identity(op vector.Op) float64 {
	switch op {
	case vector.Mul:
		return 1
	case vector.Min:
		return math.Inf(1)
	case vector.Max:
		return math.Inf(-1)
	}
	return 0
}

func compare[T int | float32](op vector.Op, x, y T) bool {
	switch op {
	case vector.Less:
		return x < y
	case vector.LessEqual:
		return x <= y
	case vector.Equal:
		return x == y
	}
	return x != y
}
