package simd

import (
	"unsafe"

	"github.com/dnngen/dnngen/internal/vector"
)

func (k *Kernels) setMaps() {
	k.Identity = mapOf(1, func(x, _, _ float32, _ *float32) float32 { return x })
	k.Add = mapOf(2, func(x, y, _ float32, _ *float32) float32 { return x + y })
	k.Sub = mapOf(2, func(x, y, _ float32, _ *float32) float32 { return x - y })
	k.Mul = mapOf(2, func(x, y, _ float32, _ *float32) float32 { return x * y })
	k.Div = mapOf(2, func(x, y, _ float32, _ *float32) float32 { return x / y })
	k.Dequantize = mapOf(3, func(x, y, z float32, _ *float32) float32 { return (x - y) * z })
	k.Quantize = mapOf(3, func(x, y, z float32, _ *float32) float32 { return x/y + z })
	k.Sum = mapOf(2, func(x, y, _ float32, u *float32) float32 { return x + *u*(y-unsafe.Slice(u, 2)[1]) })
	k.Prelu = mapOf(2, func(x, y, _ float32, _ *float32) float32 {
		if x > 0 {
			return x
		}
		return x * y
	})
}

func mapOf(inputs int, f func(x, y, z float32, u *float32) float32) vector.Func {
	return func(call *vector.Call) {
		var x [3]float32
		for r := range call.Rows {
			for c := range call.Cols {
				for i := range inputs {
					in := &call.In[i]
					x[i] = *at[float32](in.Data, r*in.Row+c*in.Col, 0)
				}
				*at[float32](call.Out.Data, r*call.Out.Row, c) = f(x[0], x[1], x[2], call.Uniforms)
			}
		}
	}
}
