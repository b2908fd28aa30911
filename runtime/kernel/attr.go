package kernel

import (
	"github.com/dnngen/dnngen/internal/problem"
	"github.com/dnngen/dnngen/runtime/dnn"
)

// Attr is the value of an attribute. The zero value takes the default.
type Attr struct {
	_     [0]func()
	value problem.Value
}

// Int returns the value of an int or axis attribute.
func Int(v int) Attr { return Attr{value: problem.Value{Set: true, Int: v}} }

// Float returns the value of a float attribute.
func Float(v float32) Attr { return Attr{value: problem.Value{Set: true, Float: v}} }

// Bool returns the value of a bool attribute.
func Bool(v bool) Attr {
	if v {
		return Int(1)
	}
	return Int(0)
}

// Enum returns an enum's value number v, counted from 1. Zero takes the default.
func Enum(v int) Attr {
	if v == 0 {
		return Attr{}
	}
	return Int(v - 1)
}

// Ints returns a list of ints. Nil takes the default.
func Ints(v []int) Attr { return Attr{value: problem.Value{Set: v != nil, Ints: v}} }

// Floats returns a list of floats. Nil takes the default.
func Floats(v []float32) Attr { return Attr{value: problem.Value{Set: v != nil, Floats: v}} }

// OptInt is [Int] for an attribute whose default is not zero.
func OptInt(v dnn.Opt[int]) Attr { return optional(v, Int) }

// OptFloat is [Float] for an attribute whose default is not zero.
func OptFloat(v dnn.Opt[float32]) Attr { return optional(v, Float) }

// OptBool is [Bool] for an attribute whose default is true.
func OptBool(v dnn.Opt[bool]) Attr { return optional(v, Bool) }

func optional[T any](o dnn.Opt[T], attr func(T) Attr) Attr {
	if v, ok := o.Get(); ok {
		return attr(v)
	}
	return Attr{}
}
