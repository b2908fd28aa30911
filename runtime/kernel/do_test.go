package kernel_test

import (
	"testing"

	"github.com/dnngen/dnngen/internal/decl"
	rt "github.com/dnngen/dnngen/internal/runtest"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/runtime/kernel"
)

type floats = *dnn.Tensor[float32]

func TestDo(t *testing.T) {
	e, s := open(t)
	def := rt.Define(t, rt.Axpy(), nil)
	alpha := func(o dnn.Opt[float32]) []kernel.Attr { return []kernel.Attr{kernel.OptFloat(o)} }
	x, small := ramp(e, 2, 2), rt.Must(dnn.Wrap(e, []int8{1, 2, 3, 100}, 2, 2))
	two := alpha(dnn.Some[float32](2))
	for range 2 {
		rt.WantData(t, rt.Must(kernel.Do[floats](def, s, rt.Args(x), alpha(dnn.Opt[float32]{}), nil)), 0, 1, 2, 3)
		rt.WantData(t, rt.Must(kernel.Do[floats](def, s, rt.Args(x), alpha(dnn.Some[float32](0)), nil)), 0, 0, 0, 0)
		rt.WantData(t, rt.Must(kernel.Do[floats](def, s, rt.Args(x, small), two, nil)), 1, 4, 7, 106)
		rt.WantData(t, rt.Must(kernel.Do[floats](def, s, rt.Args(rt.Must(dnn.Permute(x, 1, 0))), two, nil)), 0, 4, 2, 6)
		rt.WantData(t, rt.Must(kernel.Do[floats](def, s, rt.Args(small), two, nil)), 2, 4, 6, 200)
		rt.WantData(t, rt.Must(kernel.Do[dnn.AnyTensor](def, s, rt.Args(small), two, nil)).(*dnn.Tensor[int8]), 2, 4, 6, 127)
	}
	rt.WantError(t, rt.Err(kernel.Do[floats](def, nil, rt.Args(x), two, nil)), dnn.ErrInvalidArgument, "stream is nil")
	rt.WantError(t, rt.Err(kernel.Do[floats](def, s, rt.Args(floats(nil)), two, nil)), dnn.ErrInvalidArgument, "axpy: ")
	rt.WantError(t, rt.Err(kernel.Do[floats](def, s, rt.Args(x, ramp(e, 3)), two, nil)), dnn.ErrInvalidArgument, "axpy: ")
	rt.OK(t, e.Close())
	rt.WantError(t, rt.Err(kernel.Do[floats](def, s, rt.Args(x), two, nil)), dnn.ErrClosed, "axpy: ")
}

func TestDoWithDims(t *testing.T) {
	e, s := open(t)
	def := rt.Define(t, &decl.Spec{
		Version: 1, Name: "repeat", Compute: "dst[r, a] = src[a]",
		Args: []decl.Arg{{Name: "src", Shape: "A"}, {Name: "dst", Role: "out", Shape: "R, A"}},
	}, nil)
	args := rt.Args(ramp(e, 2))
	rt.WantData(t, rt.Must(kernel.Do[floats](def, s, args, nil, []int{2, 2})), 0, 1, 0, 1)
	rt.WantData(t, rt.Must(kernel.Do[floats](def, s, args, nil, []int{1, 2})), 0, 1)
	rt.WantError(t, rt.Err(kernel.Do[floats](def, s, args, nil, []int{-1, 2})), dnn.ErrInvalidArgument, "repeat: dst: ")
	rt.WantError(t, rt.Err(kernel.Do[floats](def, s, args, nil, nil)), dnn.ErrInvalidArgument, "repeat: ")
}
