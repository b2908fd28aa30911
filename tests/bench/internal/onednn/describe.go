package onednn

import (
	"encoding/json"

	"github.com/dnngen/dnngen/tests/internal/cases"
)

// params holds the attributes of every primitive that has a binding.
type params struct {
	Alg, Activation, Direction   string
	Alpha, Beta, Epsilon, P, Eps float32
	Axis                         int32
	Kernel, Strides, Dilations   []int
	PaddingL                     []int `json:"padding_l"`
	PaddingR                     []int `json:"padding_r"`
	GlobalStats                  bool  `json:"global_stats"`
	LinearBeforeReset            bool  `json:"linear_before_reset"`
}

// describe returns the primitive descriptor of c. A forward one is for inference.
func (p *Primitive) describe(c *cases.Case) handle {
	var a params
	text, err := json.Marshal(c.Params)
	if err == nil {
		err = json.Unmarshal(text, &a)
	}
	if err != nil {
		p.fail("params: %w", err)
	}
	md := map[string]handle{}
	for name, t := range c.Args {
		md[name] = p.desc(t)
	}
	if _, ok := md["weights_iter"]; ok {
		return p.describeRecurrent(c, a, md)
	}
	var alg int32
	if algorithms[c.Primitive] != nil {
		alg = p.algorithm(c.Primitive, a.Alg)
	}
	var (
		api, engine, attr       = &p.lib.api, p.lib.engine, p.attributes(c)
		src, weights, bias, dst = md["src"], md["weights"], md["bias"], md["dst"]
		kernel, strides         = p.dims(a.Kernel, 0), p.dims(a.Strides, 0)
		left, right             = p.dims(a.PaddingL, 0), p.dims(a.PaddingR, 0)
		dilations               = p.dims(a.Dilations, -1) // to oneDNN, 0 is dense
	)
	layerNorm := func(pd *handle) status {
		return api.LayerNorm(pd, engine, forwardInference, src, dst, md["mean"], scaleType(c), a.Epsilon, normFlags(c, a), attr)
	}
	create, ok := map[string]func(pd *handle) status{
		"reorder": func(pd *handle) status { return api.Reorder(pd, src, engine, dst, engine, attr) },
		"eltwise": func(pd *handle) status {
			return api.Eltwise(pd, engine, forwardInference, alg, src, dst, a.Alpha, a.Beta, attr)
		},
		"binary": func(pd *handle) status { return api.Binary(pd, engine, alg, md["src0"], md["src1"], dst, attr) },
		"softmax": func(pd *handle) status {
			return api.Softmax(pd, engine, forwardInference, alg, src, dst, a.Axis, attr)
		},
		"layer_norm": layerNorm,
		"rms_norm":   layerNorm,
		"reduction":  func(pd *handle) status { return api.Reduction(pd, engine, alg, src, dst, a.P, a.Eps, attr) },
		"pooling": func(pd *handle) status {
			return api.Pooling(pd, engine, forwardInference, alg, src, dst, strides, kernel, dilations, left, right, attr)
		},
		"matmul": func(pd *handle) status { return api.Matmul(pd, engine, src, weights, bias, dst, attr) },
		"inner_product": func(pd *handle) status {
			return api.InnerProduct(pd, engine, forwardInference, src, weights, bias, dst, attr)
		},
		"convolution": func(pd *handle) status {
			return api.Convolution(pd, engine, forwardInference, convolutionDirect,
				src, weights, bias, dst, strides, dilations, left, right, attr)
		},
		"deconvolution": func(pd *handle) status {
			return api.Deconvolution(pd, engine, forwardInference, deconvolutionDirect,
				src, weights, bias, dst, strides, dilations, left, right, attr)
		},
		"inner_product_backward_data": func(pd *handle) status {
			return api.InnerProductData(pd, engine, md["diff_src"], weights, md["diff_dst"], 0, attr)
		},
		"inner_product_backward_weights": func(pd *handle) status {
			return api.InnerProductWeights(pd, engine, src, md["diff_weights"], md["diff_bias"], md["diff_dst"], 0, attr)
		},
		"convolution_backward_data": func(pd *handle) status {
			return api.ConvolutionData(pd, engine, convolutionDirect,
				md["diff_src"], weights, md["diff_dst"], strides, dilations, left, right, 0, attr)
		},
		"convolution_backward_weights": func(pd *handle) status {
			return api.ConvolutionWeights(pd, engine, convolutionDirect,
				src, md["diff_weights"], md["diff_bias"], md["diff_dst"], strides, dilations, left, right, 0, attr)
		},
	}[c.Primitive]
	if !ok {
		p.fail("the primitive %s has no binding", c.Primitive)
	}
	return p.create("the primitive descriptor", api.DestroyPD, create)
}

func (p *Primitive) algorithm(primitive, name string) int32 {
	alg, ok := algorithms[primitive][name]
	if !ok {
		p.fail("%s %q has no binding", primitive, name)
	}
	return alg
}

func scaleType(c *cases.Case) int32 {
	for _, name := range []string{"scale", "shift"} {
		if t, ok := c.Args[name]; ok {
			return dataTypes[t.Type]
		}
	}
	return dataTypes["f32"]
}

func normFlags(c *cases.Case, a params) (flags uint32) {
	if _, ok := c.Args["scale"]; ok {
		flags |= useScale
	}
	if _, ok := c.Args["shift"]; ok {
		flags |= useShift
	}
	if a.GlobalStats {
		flags |= useGlobalStats
	}
	if c.Primitive == "rms_norm" {
		flags |= rmsNorm
	}
	return flags
}

// attributes returns c's quantization and post-ops.
func (p *Primitive) attributes(c *cases.Case) handle {
	api := &p.lib.api
	attr := p.create("attributes", api.DestroyAttr, api.NewAttr)
	p.quantize(attr, api.SetScales, c.Scales)
	p.quantize(attr, api.SetZeroPoints, c.ZeroPoints)
	if w, ok := c.Args["weights"]; ok && w.Type.Integer() && !c.Args["src"].Type.Integer() {
		p.do("allowing integer weights", func() status { return api.SetFpmath(attr, fpmathStrict, 1) })
	}
	ops := p.create("post-ops", api.DestroyPostOps, api.NewPostOps)
	for _, op := range c.PostOps {
		p.appendPostOp(ops, op)
	}
	p.do("setting post-ops", func() status { return api.SetPostOps(attr, ops) })
	return attr
}

func (p *Primitive) quantize(attr handle, set setQuantFunc, quants map[string]cases.Quant) {
	for arg, q := range quants {
		code, groups := p.argCode(cases.ID{Arg: arg}), p.dims(q.Groups, 0)
		p.do("quantizing "+arg, func() status {
			return set(attr, code, int32(q.Mask), int32(len(q.Groups)), groups, dataTypes[q.Type])
		})
	}
}

func (p *Primitive) appendPostOp(ops handle, op cases.PostOp) {
	api := &p.lib.api
	var add func() status
	switch {
	case op.Kind == "sum":
		add = func() status { return api.AppendSum(ops, op.Scale, op.ZeroPoint, 0) }
	case op.Kind == "eltwise":
		alg := p.algorithm(op.Kind, op.Alg)
		add = func() status { return api.AppendEltwise(ops, alg, op.Alpha, op.Beta) }
	case op.Kind == "binary" && op.Src1 != nil:
		alg, src1 := p.algorithm(op.Kind, op.Alg), p.desc(*op.Src1)
		add = func() status { return api.AppendBinary(ops, alg, src1) }
	default:
		p.fail("the post-op %s has no binding", op.Kind)
	}
	p.do("appending a post-op", add)
}
