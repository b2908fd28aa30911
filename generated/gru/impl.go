// This file is handwritten: dnngen neither changes nor restores it.

package gru

import (
	"github.com/dnngen/dnngen/generated/internal/recurrent"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/runtime/extend"
)

// No engine has a kernel of its own.
var newCPU, newOpenCL, newLevelZero func(*dnn.Engine, *Config) (extend.Kernel[Args], error)

func newComposed(eng *dnn.Engine, cfg *Config) (extend.Kernel[Args], error) {
	cell, direction := recurrent.GRU(cfg.Attrs.LinearBeforeReset), recurrent.Direction(cfg.Attrs.Direction.String())
	network, err := recurrent.New(eng, cell, direction, recurrent.Args[dnn.Desc]{
		SrcLayer: cfg.SrcLayer, WeightsLayer: cfg.WeightsLayer, WeightsIter: cfg.WeightsIter, Bias: cfg.Bias,
		SrcIter: cfg.SrcIter, DstLayer: cfg.DstLayer, DstIter: cfg.DstIter,
	})
	if err != nil {
		return nil, err
	}
	cfg.WeightsLayer, cfg.WeightsIter = network.Weights()
	return func(c *extend.Context, args Args) error {
		return network.Run(c, recurrent.Args[dnn.AnyTensor]{
			SrcLayer: args.SrcLayer, WeightsLayer: args.WeightsLayer, WeightsIter: args.WeightsIter, Bias: args.Bias,
			SrcIter: args.SrcIter, DstLayer: args.DstLayer, DstIter: args.DstIter,
		})
	}, nil
}
