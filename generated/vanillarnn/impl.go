// This file is handwritten: dnngen neither changes nor restores it.

package vanillarnn

import (
	"github.com/dnngen/dnngen/generated/eltwise"
	"github.com/dnngen/dnngen/generated/internal/recurrent"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/runtime/extend"
)

// No engine has a kernel of its own.
var newCPU, newOpenCL, newLevelZero func(*dnn.Engine, *Config) (extend.Kernel[Args], error)

func newComposed(eng *dnn.Engine, cfg *Config) (extend.Kernel[Args], error) {
	cell, direction := recurrent.Vanilla(cfg.Attrs.function()), recurrent.Direction(cfg.Attrs.Direction.String())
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

// function returns the activation as a post-op.
func (a *Attrs) function() dnn.Eltwise {
	return map[Activation]dnn.Eltwise{
		ActivationRelu:        eltwise.Relu(a.Alpha),
		ActivationElu:         eltwise.Elu(a.Alpha),
		ActivationLinear:      eltwise.Linear(a.Alpha, a.Beta),
		ActivationPow:         eltwise.Pow(a.Alpha, a.Beta),
		ActivationClip:        eltwise.Clip(a.Alpha, a.Beta),
		ActivationClipV2:      eltwise.ClipV2(a.Alpha, a.Beta),
		ActivationRound:       eltwise.Round(),
		ActivationLogistic:    eltwise.Logistic(),
		ActivationSwish:       eltwise.Swish(a.Alpha),
		ActivationSilu:        eltwise.Silu(),
		ActivationSoftRelu:    eltwise.SoftRelu(a.Alpha),
		ActivationMish:        eltwise.Mish(),
		ActivationHardsigmoid: eltwise.Hardsigmoid(a.Alpha, a.Beta),
		ActivationHardswish:   eltwise.Hardswish(a.Alpha, a.Beta),
		ActivationGeluErf:     eltwise.GeluErf(),
		ActivationGeluTanh:    eltwise.GeluTanh(),
		ActivationAbs:         eltwise.Abs(),
		ActivationSquare:      eltwise.Square(),
		ActivationSqrt:        eltwise.Sqrt(),
		ActivationExp:         eltwise.Exp(),
		ActivationLog:         eltwise.Log(),
		ActivationTanh:        eltwise.Tanh(),
	}[a.Activation]
}
