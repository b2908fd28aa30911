package catalog

import (
	"fmt"
	"reflect"

	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/tests/internal/cases"
)

// Tensors holds a tensor for each of a case's buffers.
type Tensors map[cases.ID]dnn.AnyTensor

// A Primitive is a generated package's primitive, whichever its type.
type Primitive interface {
	// Impl names the implementation that the engine chose.
	Impl() string
	// Desc returns the descriptor of an argument that is not a list, with the
	// engine's choice in place of the layout "any".
	Desc(arg string) (dnn.Desc, error)
	// Bind returns a function that runs the primitive. That function uses no
	// reflection, so it can be timed.
	Bind(s *dnn.Stream, tensors Tensors) (func() error, error)
}

// New creates the primitive that c describes. Only errors of dnngen itself
// match dnn.ErrInvalidArgument: a case that the API cannot express gets another.
func New(eng *dnn.Engine, c *cases.Case) (Primitive, error) {
	create, ok := primitives[c.Primitive]
	if !ok {
		return nil, fmt.Errorf("unknown primitive %q", c.Primitive)
	}
	return create(eng, c)
}

type constructor func(*dnn.Engine, *cases.Case) (Primitive, error)

// runner is what the Primitive of every generated package has.
type runner[Args any] interface {
	Run(*dnn.Stream, Args) error
	Impl() string
}

// adapt hides the types of a generated package's New.
func adapt[Config, Args any, P runner[Args]](create func(*dnn.Engine, Config) (P, error)) constructor {
	return func(eng *dnn.Engine, c *cases.Case) (Primitive, error) {
		var config Config
		if err := fillConfig(reflect.ValueOf(&config).Elem(), c); err != nil {
			return nil, err
		}
		p, err := create(eng, config)
		if err != nil {
			return nil, err
		}
		return primitive[Args]{p, c}, nil
	}
}

type primitive[Args any] struct {
	runner[Args]
	c *cases.Case
}

func (p primitive[Args]) Desc(arg string) (dnn.Desc, error) {
	if m := reflect.ValueOf(p.runner).MethodByName(goName(arg) + "Desc"); m.IsValid() {
		if desc, ok := m.Interface().(func() dnn.Desc); ok {
			return desc(), nil
		}
	}
	return dnn.Desc{}, fmt.Errorf("%T does not tell the descriptor of %s", p.runner, arg)
}

func (p primitive[Args]) Bind(s *dnn.Stream, tensors Tensors) (func() error, error) {
	var args Args
	if err := fillArgs(reflect.ValueOf(&args).Elem(), p.c, tensors); err != nil {
		return nil, err
	}
	return func() error { return p.Run(s, args) }, nil
}

var suffixes = map[cases.Role]string{cases.Scales: "Scales", cases.ZeroPoints: "ZeroPoints"}

func fillArgs(args reflect.Value, c *cases.Case, tensors Tensors) error {
	var operands []dnn.AnyTensor
	for _, b := range c.Buffers() {
		t, ok := tensors[b.ID]
		if !ok {
			return fmt.Errorf("there is no tensor for %v", b.ID)
		}
		if b.Role == cases.Operand {
			operands = append(operands, t)
		} else if err := setArg(args, c, b.Arg, suffixes[b.Role], t); err != nil {
			return err
		}
	}
	if operands == nil {
		return nil
	}
	return setField(args, "PostOps", dnn.PostOpTensors(operands...))
}

// Add makes a primitive that is not a standard one known, given its package's New.
// Call it from an init function.
func Add[Config, Args any, P runner[Args]](name string, create func(*dnn.Engine, Config) (P, error)) {
	primitives[name] = adapt(create)
}
