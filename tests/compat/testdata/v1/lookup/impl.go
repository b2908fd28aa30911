package lookup

import (
	"errors"

	"github.com/dnngen/dnngen/generated/gather"
	"github.com/dnngen/dnngen/generated/matmul"
	"github.com/dnngen/dnngen/generated/softmax"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/runtime/extend"
)

func newComposed(eng *dnn.Engine, cfg *Config) (extend.Kernel[Args], error) {
	rows, logits := dnn.Dense(dnn.F32, cfg.Dst.Dim(0), cfg.Table.Dim(1)), dnn.Dense(dnn.F32, cfg.Dst.Dims()...)
	pick, err1 := gather.New(eng, gather.Config{Table: cfg.Table, Indices: cfg.Rows, Dst: rows})
	product, err2 := matmul.New(eng, matmul.Config{Src: rows, Weights: cfg.Weights, Dst: logits})
	norm, err3 := softmax.New(eng, softmax.Config{Src: logits, Dst: cfg.Dst, Attrs: softmax.Attrs{Axis: -1}})
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, err
	}
	cfg.Table, cfg.Rows, cfg.Weights, cfg.Dst = pick.TableDesc(), pick.IndicesDesc(), product.WeightsDesc(), norm.DstDesc()

	return func(c *extend.Context, args Args) error {
		dst := args.Dst.Desc()
		rows, err1 := c.Scratch(dnn.Dense(dnn.F32, dst.Dim(0), args.Table.Desc().Dim(1)))
		logits, err2 := c.Scratch(dnn.Dense(dnn.F32, dst.Dims()...))
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		return errors.Join(
			pick.Run(c.Stream(), gather.Args{Table: args.Table, Indices: args.Rows, Dst: rows}),
			product.Run(c.Stream(), matmul.Args{Src: rows, Weights: args.Weights, Dst: logits}),
			norm.Run(c.Stream(), softmax.Args{Src: logits, Dst: args.Dst}),
		)
	}, nil
}
