// Frozen is a user's program as of the first release. Neither it, nor its specs, nor
// their generated code may ever be changed.
package main

//go:generate go tool dnngen .

import (
	"errors"
	"fmt"
	"sync"

	"example.com/frozen/center"
	"example.com/frozen/curves"
	"example.com/frozen/filter"
	"example.com/frozen/join"
	"example.com/frozen/lookup"
	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/generated/eltwise"
	"github.com/dnngen/dnngen/generated/matmul"
	"github.com/dnngen/dnngen/generated/reorder"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/runtime/extend"
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func main() {
	eng := must(cpu.New(cpu.Options{}))
	defer func() { check(eng.Close()) }()
	for _, s := range []*dnn.Stream{must(eng.NewStream(dnn.StreamOptions{})), must(cpu.NewStream(eng, pool{}))} {
		own(s)
	}
	s := must(eng.NewStream(dnn.StreamOptions{OutOfOrder: true, Profiling: true}))
	quantized(s)
	handwritten(s)
}

func floats(s *dnn.Stream, values []float32, dims ...int) *dnn.Tensor[float32] {
	return must(dnn.NewFrom(s, values, dims...))
}

func show(s *dnn.Stream, name string, t dnn.AnyTensor) {
	values := make([]float32, t.Desc().Bytes()/4)
	check(dnn.Read(s, t.(*dnn.Tensor[float32]), values))
	fmt.Printf("%s %.2f\n", name, values)
}

// own runs the module's own primitives.
func own(s *dnn.Stream) {
	x := floats(s, []float32{1, 2, 3, -9}, 1, 1, 4)
	show(s, "filter", must(filter.Do(s, x, floats(s, []float32{0.1, 0.1, 0.2}, 1, 3), filter.Attrs{Mode: filter.ModeClip})))
	attrs := center.Attrs{Precision: dnn.Some(false), Gain: dnn.Some[float32](1)}
	show(s, "center", must(center.DoWith(s, center.Config{Attrs: attrs}, center.Args{Src: x})))
	row := must(dnn.Reshape(x, 4))
	show(s, "join", must(join.Do(s, []dnn.AnyTensor{must(dnn.Slice(row, 0, 2, 4)), row}, join.Attrs{Factors: []float32{10, 1}})))
	table := must(dnn.Reshape(x, 2, 2))
	show(s, "lookup", must(lookup.Do(s, table, must(dnn.NewFrom(s, []int32{0}, 1)), floats(s, []float32{1, 0, 0, 1}, 2, 2))))

	_, err := filter.Do(s, x, x, filter.Attrs{Strides: []int{0}})
	fmt.Println("invalid", errors.Is(err, dnn.ErrInvalidArgument))
}

// quantized fuses the module's functions into a standard primitive.
func quantized(s *dnn.Stream) {
	eng := s.Engine()
	mm := must(matmul.New(eng, matmul.Config{
		Src:        dnn.Dense(dnn.U8, dnn.Dynamic, 2),
		Weights:    dnn.AnyLayout(dnn.S8, 2, 2),
		Dst:        dnn.Dense(dnn.F32, dnn.Dynamic, 2),
		Scales:     matmul.Scales{Src: dnn.PerTensor(), Weights: dnn.PerAxis(1)},
		ZeroPoints: matmul.ZeroPoints{Src: dnn.PerTensor()},
		PostOps:    matmul.PostOps{}.Eltwise(eltwise.Relu(0)).Binary(curves.Hypot(), dnn.Dense(dnn.F32, 1, 2)).Eltwise(curves.Softsign(5)),
	}))
	weights := must(reorder.DoWith(s, reorder.Config{Dst: mm.WeightsDesc()}, reorder.Args{Src: floats(s, []float32{1, -1, 1, -1}, 2, 2)}))
	args := matmul.Args{
		Src: must(dnn.Wrap(eng, []uint8{12, 14}, 1, 2)), Weights: weights, Dst: must(dnn.New[float32](eng, 1, 2)),
		SrcScales: floats(s, []float32{0.5}), WeightsScales: floats(s, []float32{1, 2}, 2), SrcZeroPoints: must(dnn.Wrap(eng, []int32{10}, 1)),
		PostOps: dnn.PostOpTensors(floats(s, []float32{4, 15}, 1, 2)),
	}
	check(must(mm.Submit(s, args, must(s.Barrier()))).Wait())
	show(s, "matmul", args.Dst)
}

// handwritten gives a standard primitive a kernel.
func handwritten(s *dnn.Stream) {
	check(eltwise.Register(s.Engine(), eltwise.Implementation{
		Name: "mine",
		Create: func(_ *dnn.Engine, cfg *eltwise.Config) (extend.Kernel[eltwise.Args], error) {
			if cfg.Attrs.Alg != eltwise.AlgSquare {
				return nil, extend.Decline("it only squares")
			}
			return func(c *extend.Context, args eltwise.Args) error {
				src, dst := must(args.Src.(*dnn.Tensor[float32]).Data()), must(args.Dst.(*dnn.Tensor[float32]).Data())
				return c.ParallelFor(len(dst), func(i int) { dst[i] = src[i] * src[i] })
			}, extend.RequireDense(dnn.F32, cfg.Src, cfg.Dst)
		},
	}))
	check(s.ResetProfile())
	for _, alg := range []eltwise.Alg{eltwise.AlgSquare, eltwise.AlgAbs} {
		show(s, alg.String(), must(eltwise.Do(s, floats(s, []float32{-2, 3}, 2), eltwise.Attrs{Alg: alg})))
	}
	for _, record := range must(s.Profile()) {
		fmt.Println(record.Primitive, record.Impl == "mine")
	}
}

// pool is a thread pool of the user's.
type pool struct{}

func (pool) Threads() int   { return 2 }
func (pool) InWorker() bool { return false }
func (pool) Async() bool    { return false }
func (pool) Wait()          {}

func (pool) ParallelFor(n int, fn func(i, n int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { fn(i, n) })
	}
	group.Wait()
}
