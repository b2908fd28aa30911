package main

import (
	"errors"
	"fmt"

	"example.com/frozen/center"
	"example.com/frozen/curves"
	"example.com/frozen/filter"
	"example.com/frozen/table"
	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/generated/eltwise"
	"github.com/dnngen/dnngen/runtime/dnn"
)

// A generated test takes its problems from the declaration, so it would not miss a key
// that came to be ignored. These examples show what each such key allows or forbids.

func Example_allowed() {
	eng := must(cpu.New(cpu.Options{}))
	defer func() { check(eng.Close()) }()
	s := must(eng.NewStream(dnn.StreamOptions{}))

	x := floats(s, []float32{1, 5}, 1, 2)
	cfg := center.Config{Attrs: center.Attrs{Known: true, Precision: dnn.Some(false)}}
	must(center.DoWith(s, cfg, center.Args{Src: x, Mean: floats(s, []float32{2}, 1), Dst: x}))
	show(s, "in place, with the mean given", x)

	one := dnn.Dense(dnn.F32, 1, 1, 1)
	y := must(dnn.NewFrom(s, []uint8{1, 1, 1, 1}, 1, 2, 2))
	must(filter.DoWith(s, filter.Config{
		Attrs:      filter.Attrs{Groups: dnn.Some(2), Alpha: 1},
		Scales:     filter.Scales{Src: dnn.PerTensor(), Weights: dnn.PerAxis(0, 1), Dst: dnn.PerAxis(2)},
		ZeroPoints: filter.ZeroPoints{Src: dnn.PerTensor(), Dst: dnn.PerAxis(1)},
		PostOps:    filter.PostOps{}.Prelu(one).Eltwise(eltwise.Abs()).Sum(2, 0).Binary(curves.Hypot(), one),
	}, filter.Args{
		Src: must(dnn.NewFrom(s, []uint8{12, 14, 12, 14}, 1, 2, 2)), SrcScales: floats(s, []float32{0.5}), SrcZeroPoints: must(dnn.NewFrom(s, []int32{10})),
		Weights: must(dnn.NewFrom(s, []int8{0, 1, 0, 0, -1, 0}, 2, 1, 3)), WeightsScales: floats(s, []float32{1, 2}, 2),
		Dst: y, DstScales: floats(s, []float32{1, 0.5}, 2), DstZeroPoints: must(dnn.NewFrom(s, []int32{0, 100}, 2)),
		PostOps: dnn.PostOpTensors(floats(s, []float32{3}, 1, 1, 1), floats(s, []float32{0}, 1, 1, 1)),
	}))
	fmt.Println("quantized, with post-ops", must(y.Data()))

	for _, t := range []dnn.DataType{dnn.BF16, dnn.F8E5M2, dnn.F8E4M3, dnn.S32, dnn.U8, dnn.U4} {
		must(table.New(eng, table.Config{Left: dnn.Dense(t, 2), Right: dnn.Dense(dnn.F32, 2), Dst: dnn.Dense(dnn.F32, 26, 2)}))
	}
	// Output:
	// in place, with the mean given [-1.00 3.00]
	// quantized, with post-ops [3 8 108 128]
}

func Example_forbidden() {
	eng := must(cpu.New(cpu.Options{}))
	defer func() { check(eng.Close()) }()
	row := dnn.Dense(dnn.F32, 1, 1, 4)
	for _, edit := range []func(*filter.Config){
		func(*filter.Config) {},
		func(c *filter.Config) { c.Src = dnn.Dense(dnn.U8, 1, 1, 4) },
		func(c *filter.Config) { c.Bias = dnn.Dense(dnn.F16, 1) },
		func(c *filter.Config) { c.Weights = dnn.Dense(dnn.F32, 1, 2) },
		func(c *filter.Config) { c.Scales.Src = dnn.PerAxis(2) },
		func(c *filter.Config) { c.Scales.Weights = dnn.PerAxis(1) },
		func(c *filter.Config) { c.ZeroPoints.Src = dnn.PerAxis(2) },
		func(c *filter.Config) { c.PostOps = c.PostOps.Eltwise(curves.Softsign(0)) },
		func(c *filter.Config) {
			c.Src, c.Weights, c.Dst = row.Reshape(4, 1), c.Weights.Slice(1, 0, 1).Reshape(1), row.Reshape(4, 1)
		},
	} {
		cfg := filter.Config{Src: row, Weights: dnn.Dense(dnn.F32, 1, 3), Dst: row}
		edit(&cfg)
		_, err := filter.New(eng, cfg)
		fmt.Print(errors.Is(err, dnn.ErrInvalidArgument), " ")
	}
	_, err := center.New(eng, center.Config{Src: row, Options: dnn.Dense(dnn.F32, 4), Dst: row, Attrs: center.Attrs{Precision: dnn.Some(false)}})
	fmt.Println(errors.Is(err, dnn.ErrInvalidArgument))
	// Output: false true true true true true true true true true
}
