// Package matvec gives the standard matmul a handwritten kernel for the product of a
// matrix and a vector: in Go for the CPU, in OpenCL C, and in SPIR-V for Level Zero.
// The kernels are short rather than fast.
package matvec

import (
	_ "embed"
	"errors"

	"github.com/dnngen/dnngen/generated/matmul"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/runtime/extend"
)

var (
	//go:embed matvec.cl
	source string

	// module is matvec.cl after:
	//
	//	clang -c -target spir64 -O2 -emit-llvm matvec.cl && llvm-spirv --spirv-max-version=1.0 matvec.bc
	//
	//go:embed matvec.spv
	module []byte
)

// Go, OpenCL and SPIRV are for matmul.Register, each on its kind of engine.
var (
	Go = matmul.Implementation{Name: "matvec go", Create: func(_ *dnn.Engine, cfg *matmul.Config) (extend.Kernel[matmul.Args], error) {
		return multiply, accept(cfg)
	}}
	OpenCL = onGPU("matvec opencl", func(eng *dnn.Engine) (*extend.Program, error) { return extend.OpenCL(eng, source, "matvec") })
	SPIRV  = onGPU("matvec spirv", func(eng *dnn.Engine) (*extend.Program, error) { return extend.SPIRV(eng, module, "matvec") })
)

// accept says why the kernels cannot take a problem, or returns nil.
func accept(cfg *matmul.Config) error {
	if dims := cfg.Weights.Dims(); len(dims) != 2 || dims[1] != 1 {
		return extend.Decline("the weights are %v, and not one column", cfg.Weights)
	}
	if !cfg.Bias.IsZero() {
		return extend.Decline("there is a bias")
	}
	return extend.RequireDense(dnn.F32, cfg.Src, cfg.Weights, cfg.Dst)
}

func multiply(c *extend.Context, args matmul.Args) error {
	a, errA := args.Src.(*dnn.Tensor[float32]).Data()
	x, errX := args.Weights.(*dnn.Tensor[float32]).Data()
	y, errY := args.Dst.(*dnn.Tensor[float32]).Data()
	if err := errors.Join(errA, errX, errY); err != nil {
		return err
	}
	const rowsPerTask = 64
	return c.ParallelFor((len(y)+rowsPerTask-1)/rowsPerTask, func(task int) {
		for row := task * rowsPerTask; row < min((task+1)*rowsPerTask, len(y)); row++ {
			var sum float32
			for k, v := range a[row*len(x):][:len(x)] {
				sum += v * x[k]
			}
			y[row] = sum
		}
	})
}

func onGPU(name string, build func(*dnn.Engine) (*extend.Program, error)) matmul.Implementation {
	return matmul.Implementation{Name: name, Create: func(eng *dnn.Engine, cfg *matmul.Config) (extend.Kernel[matmul.Args], error) {
		if err := accept(cfg); err != nil {
			return nil, err
		}
		program, err := build(eng)
		if err != nil {
			return nil, err
		}
		return func(c *extend.Context, args matmul.Args) error {
			const groupSize = 64
			rows, cols := args.Src.Desc().Dim(0), args.Src.Desc().Dim(1)
			grid := extend.Grid{Groups: []int{(rows + groupSize - 1) / groupSize}, GroupSize: groupSize}
			return c.Launch(program, grid, extend.Tensor(args.Src), extend.Tensor(args.Weights), extend.Tensor(args.Dst),
				extend.Int64(int64(rows)), extend.Int64(int64(cols)))
		}, nil
	}}
}
