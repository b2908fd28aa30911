package extend_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/generated/eltwise"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/runtime/extend"
)

// A kernel in Go takes the problems that it knows, and declines the rest.
func Example() {
	eng, err := cpu.New(cpu.Options{})
	if err != nil {
		log.Fatal(err)
	}
	square := func(c *extend.Context, args eltwise.Args) error {
		src, err1 := args.Src.(*dnn.Tensor[float32]).Data()
		dst, err2 := args.Dst.(*dnn.Tensor[float32]).Data()
		if err := errors.Join(err1, err2); err != nil {
			return err
		}
		return c.ParallelFor(len(dst), func(i int) { dst[i] = src[i] * src[i] })
	}
	err = eltwise.Register(eng, eltwise.Implementation{
		Name: "my square",
		Create: func(_ *dnn.Engine, cfg *eltwise.Config) (extend.Kernel[eltwise.Args], error) {
			if cfg.Attrs.Alg != eltwise.AlgSquare {
				return nil, extend.Decline("it only squares")
			}
			return square, extend.RequireDense(dnn.F32, cfg.Src, cfg.Dst)
		},
	})
	if err != nil {
		log.Fatal(err)
	}

	s, err1 := eng.NewStream(dnn.StreamOptions{})
	x, err2 := dnn.Wrap(eng, []float32{1, -2, 3}, 3)
	p, err3 := eltwise.New(eng, eltwise.Config{Src: x.Desc(), Dst: x.Desc(), Attrs: eltwise.Attrs{Alg: eltwise.AlgSquare}})
	if err := errors.Join(err1, err2, err3); err != nil {
		log.Fatal(err)
	}
	if err := p.Run(s, eltwise.Args{Src: x, Dst: x}); err != nil {
		log.Fatal(err)
	}
	fmt.Println(p.Impl())
	fmt.Println(x.Data())
	// Output:
	// my square
	// [1 4 9] <nil>
}
