package models

import (
	"slices"
	"testing"

	"github.com/dnngen/dnngen/generated/binary"
	"github.com/dnngen/dnngen/generated/convolution"
	"github.com/dnngen/dnngen/generated/eltwise"
	"github.com/dnngen/dnngen/generated/gather"
	"github.com/dnngen/dnngen/generated/layernorm"
	"github.com/dnngen/dnngen/generated/reduction"
	"github.com/dnngen/dnngen/runtime/dnn"
)

func TestMagika(t *testing.T) {
	const batch, length = 16, 2048
	n := openNet(t, "magika")
	table := n.magikaTable()
	var tokens []int32
	for _, token := range values[int16](n, n.inputs, "tokens") {
		tokens = append(tokens, int32(token))
	}
	var logits, probs []float32
	for chunk := range slices.Chunk(tokens, batch*length) {
		files := len(chunk) / length
		x := n.must(gather.Do(n.s, table, upload(n, chunk, files, length)))
		x = n.must(dnn.Reshape(x, files, 512, 256))
		x = n.reorder(n.must(dnn.Permute(x, 0, 2, 1)), dnn.Dense(dnn.F32, files, 256, 512), nil)
		x = n.layerNorm(x, "norm0")
		x = n.conv(n.convArgs(x, "conv"), convolution.Attrs{}, convolution.PostOps{}.Eltwise(eltwise.GeluTanh()))
		x = n.must(dnn.Reshape(n.reduceSpace(x, reduction.AlgMax), files, 512))
		x = n.fc(n.layerNorm(x, "norm1"), nil, nil)
		logits, probs = append(logits, n.download(x)...), append(probs, n.download(n.softmax(x))...)
	}
	n.expect("logits_exact", logits, 2e-3)
	n.expect("logits", logits, 0.1)
	n.expect("probs", probs, 5e-3)
	n.expectClasses(logits, 148)
}

// magikaTable returns the embedding with its bias and GELU applied, which is
// cheaper than applying them to each row that is looked up.
func (n *net) magikaTable() dnn.AnyTensor {
	table, bias := n.weight("embed.weight"), n.weight("embed.bias", 1, 64)
	p, err := binary.New(n.eng, binary.Config{
		Src0: table.Desc(), Src1: bias.Desc(), Dst: table.Desc(),
		Attrs:   binary.Attrs{Alg: binary.AlgAdd},
		PostOps: binary.PostOps{}.Eltwise(eltwise.GeluTanh()),
	})
	n.check(err)
	n.check(p.Run(n.s, binary.Args{Src0: table, Src1: bias, Dst: table}))
	return table
}

// layerNorm normalizes the last dim of x.
func (n *net) layerNorm(x dnn.AnyTensor, name string) dnn.AnyTensor {
	scale, shift, y := n.weight(name+".weight"), n.weight(name+".bias"), n.alloc(x.Desc())
	p, err := layernorm.New(n.eng, layernorm.Config{
		Src: x.Desc(), Scale: scale.Desc(), Shift: shift.Desc(), Dst: y.Desc(),
		Attrs: layernorm.Attrs{Epsilon: dnn.Some[float32](1e-6)},
	})
	n.check(err)
	n.check(p.Run(n.s, layernorm.Args{Src: x, Scale: scale, Shift: shift, Dst: y}))
	return y
}
