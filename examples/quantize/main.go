// Quantize takes a convolution with a fused ReLU from f32 to int8, and prints the
// error that results.
//
//	go run ./examples/quantize
//
// A stored integer q stands for the real number scale * (q - zero_point). The
// steps are those for a whole network: run it in f32 to learn the ranges, choose
// scales, quantize the weights once into the engine's layout, and run in int8.
package main

import (
	"errors"
	"fmt"
	"io"
	"math"
	"math/rand/v2"
	"os"
	"slices"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/generated/convolution"
	"github.com/dnngen/dnngen/generated/eltwise"
	"github.com/dnngen/dnngen/generated/reorder"
	"github.com/dnngen/dnngen/runtime/dnn"
)

const (
	inChannels, outChannels = 32, 64
	side, kernel            = 28, 3
	filterSize              = inChannels * kernel * kernel

	channelsLast = "acdb"
)

var (
	srcDims     = []int{1, inChannels, side, side}
	weightsDims = []int{outChannels, inChannels, kernel, kernel}
	dstDims     = []int{1, outChannels, side, side}

	attrs = convolution.Attrs{PaddingL: []int{1, 1}, PaddingR: []int{1, 1}}
	relu  = convolution.PostOps{}.Eltwise(eltwise.Relu(0))
)

func main() {
	if err := run(os.Stdout); err != nil {
		fmt.Fprintln(os.Stderr, "quantize:", err)
		os.Exit(1)
	}
}

func run(stdout io.Writer) (err error) {
	eng, err := cpu.New(cpu.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, eng.Close()) }()
	s, err := eng.NewStream(dnn.StreamOptions{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, s.Close()) }()

	l := randomLayer()
	exact, err := l.runF32(eng, s)
	if err != nil {
		return err
	}
	q := l.calibrate(exact)
	approximate, err := l.runInt8(eng, s, q)
	if err != nil {
		return err
	}

	var largest, noise, signal float64
	for i, want := range exact {
		difference := float64(approximate[i] - want)
		largest = max(largest, math.Abs(difference))
		noise += difference * difference
		signal += float64(want * want)
	}
	_, err = fmt.Fprintf(stdout, `src      u8, scale %.5f, zero-point %d
weights  s8, a scale for each of %d channels, from %.5f to %.5f
dst      u8, scale %.5f
largest error: %.2f steps of dst
relative RMS error: %.2f%%
`, q.srcScale, q.srcZeroPoint, outChannels, slices.Min(q.weightsScales), slices.Max(q.weightsScales),
		q.dstScale, largest/float64(q.dstScale), 100*math.Sqrt(noise/signal))
	return err
}

// A layer is a convolution and its input, in f32.
type layer struct{ src, weights, bias []float32 }

func randomLayer() layer {
	random := rand.New(rand.NewPCG(1, 2))
	uniform := func(n int, low, high float32) []float32 {
		values := make([]float32, n)
		for i := range values {
			values[i] = low + (high-low)*random.Float32()
		}
		return values
	}
	l := layer{src: uniform(inChannels*side*side, -1, 3), bias: uniform(outChannels, -1, 1)}
	// Trained filters differ in size, which is why each gets its own scale.
	for _, size := range uniform(outChannels, 0.02, 0.1) {
		l.weights = append(l.weights, uniform(filterSize, -size, size)...)
	}
	return l
}

// runF32 returns the layer's output without quantization.
func (l layer) runF32(eng *dnn.Engine, s *dnn.Stream) ([]float32, error) {
	out := make([]float32, outChannels*side*side)
	src, err1 := dnn.Wrap(eng, l.src, srcDims...)
	weights, err2 := dnn.Wrap(eng, l.weights, weightsDims...)
	bias, err3 := dnn.Wrap(eng, l.bias, outChannels)
	dst, err4 := dnn.Wrap(eng, out, dstDims...)
	if err := errors.Join(err1, err2, err3, err4); err != nil {
		return nil, err
	}
	conv, err := convolution.New(eng, convolution.Config{
		Src: src.Desc(), Weights: weights.Desc(), Bias: bias.Desc(), Dst: dst.Desc(),
		Attrs: attrs, PostOps: relu,
	})
	if err != nil {
		return nil, err
	}
	if err := conv.Run(s, convolution.Args{Src: src, Weights: weights, Bias: bias, Dst: dst}); err != nil {
		return nil, err
	}
	return out, s.Wait()
}

// A quantization says how the layer's integers stand for real numbers.
type quantization struct {
	srcScale, dstScale float32
	srcZeroPoint       int32
	weightsScales      []float32 // by output channel
}

// calibrate fits each tensor's range to its integer type. src has both signs, so
// as u8 it needs a zero-point; dst, after the ReLU, does not.
func (l layer) calibrate(dst []float32) quantization {
	low, high := slices.Min(l.src), slices.Max(l.src)
	q := quantization{srcScale: (high - low) / 255, dstScale: slices.Max(dst) / 255}
	q.srcZeroPoint = int32(math.Round(float64(-low / q.srcScale)))
	for filter := range slices.Chunk(l.weights, filterSize) {
		q.weightsScales = append(q.weightsScales, max(slices.Max(filter), -slices.Min(filter))/127)
	}
	return q
}

// runInt8 returns the layer's output as int8 computes it, converted back to f32.
func (l layer) runInt8(eng *dnn.Engine, s *dnn.Stream, q quantization) ([]float32, error) {
	// The primitive fixes only how scales vary. Their values come with each run.
	// The bias stays in f32.
	conv, err := convolution.New(eng, convolution.Config{
		Src:        dnn.Layout(dnn.U8, channelsLast, srcDims...),
		Weights:    dnn.AnyLayout(dnn.S8, weightsDims...),
		Bias:       dnn.Dense(dnn.F32, outChannels),
		Dst:        dnn.Layout(dnn.U8, channelsLast, dstDims...),
		Attrs:      attrs,
		Scales:     convolution.Scales{Src: dnn.PerTensor(), Weights: dnn.PerAxis(0), Dst: dnn.PerTensor()},
		ZeroPoints: convolution.ZeroPoints{Src: dnn.PerTensor()},
		PostOps:    relu,
	})
	if err != nil {
		return nil, err
	}

	out := make([]float32, outChannels*side*side)
	var errs []error
	keep := func(t dnn.AnyTensor, err error) dnn.AnyTensor {
		errs = append(errs, err)
		return t
	}
	args := convolution.Args{
		Src:           keep(dnn.Alloc(eng, conv.SrcDesc())),
		Weights:       keep(dnn.Alloc(eng, conv.WeightsDesc())),
		Bias:          keep(dnn.Wrap(eng, l.bias, outChannels)),
		Dst:           keep(dnn.Alloc(eng, conv.DstDesc())),
		SrcScales:     keep(dnn.Wrap(eng, []float32{q.srcScale}, 1)),
		SrcZeroPoints: keep(dnn.Wrap(eng, []int32{q.srcZeroPoint}, 1)),
		WeightsScales: keep(dnn.Wrap(eng, q.weightsScales, outChannels)),
		DstScales:     keep(dnn.Wrap(eng, []float32{q.dstScale}, 1)),
	}
	src := keep(dnn.Wrap(eng, l.src, srcDims...))
	weights := keep(dnn.Wrap(eng, l.weights, weightsDims...))
	dst := keep(dnn.Wrap(eng, out, dstDims...))
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}

	// One reorder changes the type and the layout together.
	convert := func(args reorder.Args, scales reorder.Scales, zeroPoints reorder.ZeroPoints) error {
		p, err := reorder.New(eng, reorder.Config{
			Src: args.Src.Desc(), Dst: args.Dst.Desc(), Scales: scales, ZeroPoints: zeroPoints,
		})
		if err != nil {
			return err
		}
		return p.Run(s, args)
	}
	return out, errors.Join(
		// Once for the model:
		convert(reorder.Args{Src: weights, Dst: args.Weights, DstScales: args.WeightsScales},
			reorder.Scales{Dst: dnn.PerAxis(0)}, reorder.ZeroPoints{}),
		// For each input:
		convert(reorder.Args{Src: src, Dst: args.Src, DstScales: args.SrcScales, DstZeroPoints: args.SrcZeroPoints},
			reorder.Scales{Dst: dnn.PerTensor()}, reorder.ZeroPoints{Dst: dnn.PerTensor()}),
		conv.Run(s, args),
		// A network would hand dst to its next layer as it is.
		convert(reorder.Args{Src: args.Dst, Dst: dst, SrcScales: args.DstScales},
			reorder.Scales{Src: dnn.PerTensor()}, reorder.ZeroPoints{}),
		s.Wait(),
	)
}
