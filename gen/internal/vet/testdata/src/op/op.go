// Package op has the outline of a generated package.
package op

import _ "github.com/dnngen/dnngen/runtime/kernel"

const declaration = `{"version": 1, "name": "op", "args": [
	{"name": "src_0"},
	{"name": "bias", "default": "0"},
	{"name": "mask", "when": "masked"},
	{"name": "dst", "role": "out"},
	{"name": "mean", "role": "out", "optional": true}
]}`

type (
	Config    struct{ Src0, Bias, Mask, Dst, Mean int }
	Args      struct{ Src0, Bias, Mask, Dst, Mean *int }
	Primitive struct{}
)

func New(Config) *Primitive { return nil }
func DoWith(Config, Args)   {}
func DstDims(Config) int    { return 0 }
func (*Primitive) Run(Args) {}
