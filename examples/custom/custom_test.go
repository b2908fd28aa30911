package custom_test

import (
	"errors"
	"math"
	"testing"

	"example.com/custom/activations"
	"example.com/custom/cosine"
	"example.com/custom/matvec"
	"example.com/custom/pixelshuffle"
	"example.com/custom/reservoir"
	"example.com/custom/residualrmsnorm"
	"github.com/dnngen/dnngen/generated/convolution"
	"github.com/dnngen/dnngen/generated/matmul"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/runtime/kerneltest"
)

func TestResidualRMSNorm(t *testing.T) {
	eachEngine(t, func(t *testing.T, b *bench) {
		const rows, width = 5, 333
		desc := f32(rows, width)
		src, x := b.random(desc)
		residual, r := b.random(desc)
		scale, g := b.random(f32(width))
		total, want := make([]float64, len(x)), make([]float64, len(x))
		for i := range total {
			total[i] = x[i] + r[i]
		}
		for i := range want {
			row := total[i-i%width:][:width]
			want[i] = g[i%width] * total[i] / math.Sqrt(product(row, row, width)[0]/width+1e-5)
		}
		p := must(residualrmsnorm.New(b.eng, residualrmsnorm.Config{Src: desc, Residual: desc, Scale: scale.Desc(), Dst: desc, Total: desc}))
		args := residualrmsnorm.Args{Src: src, Residual: residual, Scale: scale, Dst: src, Total: b.output(desc)}
		b.ok(p.Run(b.s, args))
		kerneltest.Expect(t, b.s, args.Dst, want...)
		kerneltest.Expect(t, b.s, args.Total, total...)
	})
}

func TestPixelShuffle(t *testing.T) {
	eachEngine(t, func(t *testing.T, b *bench) {
		const planes, f, height, width = 2 * 3, 3, 5, 7
		src, x := b.random(f32(2, 3*f*f, height, width))
		var want []float64
		for plane := range planes {
			for row := range height * f {
				for col := range width * f {
					channel := (plane*f+row%f)*f + col%f
					want = append(want, x[(channel*height+row/f)*width+col/f])
				}
			}
		}
		kerneltest.Expect(t, b.s, must(pixelshuffle.Do(b.s, src, pixelshuffle.Attrs{Factor: dnn.Some(f)})), want...)
	})
}

func TestCosine(t *testing.T) {
	eachEngine(t, func(t *testing.T, b *bench) {
		const m, k, n = 19, 301, 70
		p := must(cosine.New(b.eng, cosine.Config{Queries: dnn.Dense(dnn.S8, m, k), Keys: dnn.AnyLayout(dnn.S8, k, n), Dst: f32(m, n)}))
		queries, q := b.random(p.QueriesDesc())
		keys, v := b.random(p.KeysDesc())
		want := product(q, v, k)
		for i := range want {
			var qq, vv float64
			for j := range k {
				x, y := q[i/n*k+j], v[j*n+i%n]
				qq, vv = qq+x*x, vv+y*y
			}
			want[i] /= math.Sqrt(qq * vv)
		}
		dst := b.output(p.DstDesc())
		b.ok(p.Run(b.s, cosine.Args{Queries: queries, Keys: keys.(*dnn.Tensor[int8]), Dst: dst}))
		kerneltest.Expect(t, b.s, dst, want...)
	})
}

// A convolution with a kernel of 1 is the product of the weights and the pixels.
func TestFusedActivation(t *testing.T) {
	eachEngine(t, func(t *testing.T, b *bench) {
		const m, k, n, alpha = 9, 20, 37, 1.5
		left, l := b.random(f32(m, k))
		right, r := b.random(f32(k, n))
		want := product(l, r, k)
		for i := range want {
			want[i] = snake(want[i], alpha)
		}
		mm := matmul.Config{Src: f32(m, k), Weights: f32(k, n), Dst: f32(m, n), PostOps: matmul.PostOps{}.Eltwise(activations.Snake(alpha))}
		dst := b.output(mm.Dst)
		b.ok(must(matmul.New(b.eng, mm)).Run(b.s, matmul.Args{Src: left, Weights: right, Dst: dst}))
		kerneltest.Expect(t, b.s, dst, want...)

		conv := convolution.Config{Src: f32(1, k, n), Weights: f32(m, k, 1), Dst: f32(1, m, n), PostOps: convolution.PostOps{}.Eltwise(activations.Snake(alpha))}
		args := convolution.Args{Src: must(dnn.Reshape(right, 1, k, n)), Weights: must(dnn.Reshape(left, m, k, 1)), Dst: b.output(conv.Dst)}
		b.ok(must(convolution.New(b.eng, conv)).Run(b.s, args))
		kerneltest.Expect(t, b.s, args.Dst, want...)

		mm.PostOps = matmul.PostOps{}.Eltwise(activations.Snake(0))
		if _, err := matmul.New(b.eng, mm); !errors.Is(err, dnn.ErrInvalidArgument) {
			t.Errorf("with an alpha of 0, got the error %v", err)
		}
	})
}

func TestHandwrittenKernels(t *testing.T) {
	eachEngine(t, func(t *testing.T, b *bench) {
		impl := map[string]matmul.Implementation{"cpu": matvec.Go, "opencl": matvec.OpenCL, "levelzero": matvec.SPIRV}[b.kind]
		b.ok(matmul.Register(b.eng, impl))

		// The matrix is a view, and the runs are ordered by an event.
		const rows, cols = 150, 33
		whole, a := b.random(f32(1+rows, cols))
		vector, x := b.random(f32(cols, 1))
		p := must(matmul.New(b.eng, matmul.Config{Src: f32(dnn.Dynamic, cols), Weights: vector.Desc(), Dst: f32(dnn.Dynamic, 1)}))
		s, y, z := must(b.eng.NewStream(dnn.StreamOptions{OutOfOrder: true})), b.output(f32(cols, 1)), b.output(f32(rows, 1))
		event := must(p.Submit(s, matmul.Args{Src: must(dnn.Slice(whole, 0, 0, cols)), Weights: vector, Dst: y}))
		must(p.Submit(s, matmul.Args{Src: must(dnn.Slice(whole, 0, 1, 1+rows)), Weights: y, Dst: z}, event))
		kerneltest.Expect(t, s, z, product(a[cols:], product(a[:cols*cols], x, cols), cols)...)

		declined := must(matmul.New(b.eng, matmul.Config{Src: f32(2, 2), Weights: f32(2, 2), Dst: f32(2, 2)}))
		if p.Impl() != impl.Name || declined.Impl() == impl.Name {
			t.Errorf("a vector gets %q, and a matrix %q", p.Impl(), declined.Impl())
		}
		kerneltest.CheckRegistered(t, b.eng, "matmul", kerneltest.Size("B"), kerneltest.Size("N", 1))
	})
}

func TestComposition(t *testing.T) {
	eachEngine(t, func(t *testing.T, b *bench) {
		const channels, width, rate = 6, 10, 0.25
		p := must(reservoir.New(b.eng, reservoir.Config{
			Src: f32(dnn.Dynamic, dnn.Dynamic, channels), Dst: f32(dnn.Dynamic, dnn.Dynamic, width),
			InputWeights: f32(channels, width), StateWeights: dnn.AnyLayout(dnn.F32, width, width),
			Attrs: reservoir.Attrs{Rate: dnn.Some[float32](rate)},
		}))
		inputWeights, w := b.random(p.InputWeightsDesc())
		stateWeights, u := b.random(p.StateWeightsDesc())
		s := must(b.eng.NewStream(dnn.StreamOptions{OutOfOrder: true}))
		wants := map[dnn.AnyTensor][]float64{}
		for _, size := range [][2]int{{4, 3}, {1, 1}, {0, 2}, {5, 7}} {
			steps, batch := size[0], size[1]
			src, x := b.random(f32(steps, batch, channels))
			dst, state := b.output(f32(steps, batch, width)), make([]float64, batch*width)
			b.ok(p.Run(s, reservoir.Args{Src: src, InputWeights: inputWeights, StateWeights: stateWeights, Dst: dst}))
			for step := range steps {
				drive := product(x[step*batch*channels:][:batch*channels], w, channels)
				for i, recurrent := range product(state, u, width) {
					state[i] = (1-rate)*state[i] + rate*snake(drive[i]+recurrent, 1)
				}
				wants[dst] = append(wants[dst], state...)
			}
		}
		for dst, want := range wants {
			kerneltest.Expect(t, s, dst, want...)
		}
	})
}
