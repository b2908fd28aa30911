package kernel

import (
	"errors"
	"fmt"

	"github.com/dnngen/dnngen/internal/core"
	"github.com/dnngen/dnngen/internal/dtype"
	"github.com/dnngen/dnngen/internal/fault"
	"github.com/dnngen/dnngen/internal/formula"
	"github.com/dnngen/dnngen/internal/layout"
	"github.com/dnngen/dnngen/internal/problem"
	"github.com/dnngen/dnngen/runtime/dnn"
)

// Do runs a primitive from the engine's cache on the inputs in args, and returns
// its first output in a new dense tensor. That has X's element type or, if X is
// dnn.AnyTensor, the first input's. Its dimensions are inferred; dims gives them
// instead for a spec in which they do not follow from the inputs.
func Do[X dnn.AnyTensor](d *Definition, s *dnn.Stream, args Args, attrs []Attr, dims []int) (X, error) {
	var none X
	var t dtype.Type
	if dnn.AnyTensor(none) != nil {
		t = bridge.ElementType(none)
	}
	output, err := d.do(s, &args, attrs, t, dims)
	if err != nil {
		return none, err
	}
	x, ok := bridge.Wrap(output).(X)
	if !ok {
		return none, errors.Join(fault.Invalid("the output %s cannot be a %T", output.Desc().String(), none), output.Close())
	}
	return x, nil
}

func (d *Definition) do(s *dnn.Stream, args *Args, attrs []Attr, t dtype.Type, dims []int) (*core.Tensor, error) {
	def, err := d.load()
	if err != nil {
		return nil, err
	}
	spec := def.Spec
	engine := (*core.Engine)(s.Engine())
	if engine == nil {
		return nil, fault.Invalid("%s: the stream is nil", spec.Decl.Name)
	}
	config := Config{Args: args.describe(len(spec.Args)), Attrs: attrs}
	cfg, err := config.resolve(spec, false)
	if err != nil {
		return nil, err
	}
	result := spec.Result.Index
	if t == 0 {
		t = firstType(spec, cfg)
	}
	// Inferred dims follow from the rest, so the cache can do without them.
	cfg.Args[result] = []problem.Tensor{{Desc: layout.Dense(t, dims)}}
	p, err := core.CachedPrimitive(engine, def, cfg, func() error { return inferResult(def, cfg, t) })
	if err != nil {
		return nil, err
	}
	desc := p.Desc(result, 0)
	output, err := core.Alloc(engine, &desc)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", spec.Decl.Name, err)
	}
	run, err := (*Primitive)(p).bind(args)
	if err == nil {
		run.Bind(problem.Data, result, 0, output)
		err = run.Submit((*core.Stream)(s), nil, nil)
	}
	if err != nil {
		return nil, errors.Join(err, output.Close())
	}
	return output, nil
}

// describe returns the descriptors of the tensors, for count declared arguments.
func (a *Args) describe(count int) [][]ArgConfig {
	configs := make([][]ArgConfig, count)
	add := func(arg int, t dnn.AnyTensor) {
		configs[arg] = append(configs[arg], ArgConfig{Desc: dnn.Desc(*bridge.Unwrap(t).Desc())})
	}
	for i := range count {
		if i < len(a.Tensors) && a.Tensors[i].Data != nil {
			add(i, a.Tensors[i].Data)
		} else if i < len(a.Lists) {
			for _, t := range a.Lists[i].Data {
				add(i, t)
			}
		}
	}
	return configs
}

// firstType returns the type of the first input, or else one that the result allows.
func firstType(spec *formula.Spec, cfg problem.Config) dtype.Type {
	for _, tensors := range cfg.Args {
		if len(tensors) > 0 && !tensors[0].Desc.IsZero() {
			return tensors[0].Desc.Type()
		}
	}
	return spec.Result.Allowed[0]
}

// inferResult gives the result in cfg its dimensions, if they follow from the inputs.
func inferResult(def *problem.Definition, cfg problem.Config, t dtype.Type) error {
	if def.Spec.NeedsOutputDims() {
		return nil
	}
	result := def.Spec.Result.Index
	cfg.Args[result] = nil
	dims, err := problem.OutputDims(def, cfg)
	if err == nil {
		cfg.Args[result] = []problem.Tensor{{Desc: layout.Dense(t, dims[result])}}
	}
	return err
}
