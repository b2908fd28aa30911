package onednn

import (
	"cmp"

	"github.com/dnngen/dnngen/tests/internal/cases"
)

// describeRecurrent returns the primitive descriptor of a vanilla_rnn, an lstm or a
// gru, whose tensors md describes.
func (p *Primitive) describeRecurrent(c *cases.Case, a params, md map[string]handle) handle {
	var (
		api, engine, attr        = &p.lib.api, p.lib.engine, p.attributes(c)
		direction, activation    = p.algorithm("direction", cmp.Or(a.Direction, "left2right")), p.algorithm("eltwise", cmp.Or(a.Activation, "tanh"))
		src, first, dst, last    = md["src_layer"], md["src_iter"], md["dst_layer"], md["dst_iter"]
		weights, recurrent, bias = md["weights_layer"], md["weights_iter"], md["bias"]
	)
	return p.create("the primitive descriptor", api.DestroyPD, func(pd *handle) status {
		switch {
		case c.Primitive == "vanilla_rnn":
			return api.VanillaRNN(pd, engine, forwardInference, activation, direction,
				src, first, weights, recurrent, bias, dst, last, 0, a.Alpha, a.Beta, attr)
		case c.Primitive == "lstm":
			return api.LSTM(pd, engine, forwardInference, direction,
				src, first, md["src_iter_c"], weights, recurrent, 0, 0, bias, dst, last, md["dst_iter_c"], 0, attr)
		case a.LinearBeforeReset:
			return api.LinearGRU(pd, engine, forwardInference, direction, src, first, weights, recurrent, bias, dst, last, 0, attr)
		}
		return api.GRU(pd, engine, forwardInference, direction, src, first, weights, recurrent, bias, dst, last, 0, attr)
	})
}
