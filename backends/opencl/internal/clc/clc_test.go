package clc

import (
	"math"
	"testing"

	"github.com/dnngen/dnngen/backends/internal/gpu/ir"
)

func TestPrint(t *testing.T) {
	b := ir.NewBuilder("halve", 64)
	data, count := b.Param(ir.Global), b.Param(ir.I32)
	b.For(b.Emit(ir.LocalID, ir.I32), count, b.Int(64), func(i *ir.Value) {
		x := b.Load(ir.F32, 1, data, i)[0]
		b.If(b.Op(ir.Less, x, b.Float(float32(math.Inf(1)))), func() { b.Store(data, i, b.Op(ir.Mul, x, b.Float(-0.5))) })
	})
	const want = `#pragma OPENCL FP_CONTRACT OFF
kernel __attribute__((reqd_work_group_size(64, 1, 1)))
void halve(global uchar* v0, uint v1) {
	uint v2 = get_local_id(0);
	for (uint v4 = v2; (int)v4 < (int)v1; v4 += 64u) {
		float v5 = ((global float*)v0)[(int)v4];
		bool v7 = v5 < as_float(0x7f800000u);
		if (v7) {
			float v9 = v5 * (-0x1p-01f);
			((global float*)v0)[(int)v4] = v9;
		}
	}
}
`
	if got := Print(b.Finish()); got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}
