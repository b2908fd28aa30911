package custom_test

import (
	"errors"
	"fmt"
	"math"
	"testing"
	"time"

	"example.com/custom/cosine"
	"example.com/custom/residualrmsnorm"
	"github.com/dnngen/dnngen/generated/binary"
	"github.com/dnngen/dnngen/generated/matmul"
	"github.com/dnngen/dnngen/generated/rmsnorm"
	"github.com/dnngen/dnngen/runtime/dnn"
)

// BenchmarkRatios reports the speed of two additions as a ratio to that of standard
// primitives, so that above 1 the addition is faster.
func BenchmarkRatios(b *testing.B) {
	eachEngine(b, func(b *testing.B, on *bench) {
		for _, size := range [][2]int{{1, 4096}, {128, 768}, {512, 4096}} {
			for _, total := range []bool{false, true} {
				name := fmt.Sprintf("residual_rms_norm/%dx%d/total=%v", size[0], size[1], total)
				ours, standard := on.norms(size[0], size[1], total)
				b.Run(name, func(b *testing.B) { compare(b, on.s, ours, standard) })
			}
		}
		for _, size := range [][3]int{{128, 768, 768}, {512, 384, 4096}, {1024, 1024, 1024}} {
			ours, standard := on.products(size[0], size[1], size[2])
			b.Run(fmt.Sprintf("cosine/%dx%dx%d", size[0], size[1], size[2]), func(b *testing.B) { compare(b, on.s, ours, standard) })
		}
	})
}

// norms returns residual_rms_norm, and binary followed by rms_norm. Unless the total
// is wanted, the second of those runs in place.
func (b *bench) norms(rows, width int, total bool) (ours, standard func() error) {
	desc := f32(rows, width)
	src, _ := b.random(desc)
	residual, _ := b.random(desc)
	scale, _ := b.random(f32(width))
	cfg := residualrmsnorm.Config{Src: desc, Residual: desc, Scale: scale.Desc(), Dst: desc}
	args := residualrmsnorm.Args{Src: src, Residual: residual, Scale: scale, Dst: b.output(desc)}
	sum := args.Dst
	if total {
		sum = b.output(desc)
		cfg.Total, args.Total = desc, sum
	}
	fused := must(residualrmsnorm.New(b.eng, cfg))
	add := must(binary.New(b.eng, binary.Config{Src0: desc, Src1: desc, Dst: desc, Attrs: binary.Attrs{Alg: binary.AlgAdd}}))
	norm := must(rmsnorm.New(b.eng, rmsnorm.Config{Src: desc, Scale: scale.Desc(), Dst: desc}))
	return func() error { return fused.Run(b.s, args) }, func() error {
		return errors.Join(
			add.Run(b.s, binary.Args{Src0: src, Src1: residual, Dst: sum}),
			norm.Run(b.s, rmsnorm.Args{Src: sum, Scale: scale, Dst: args.Dst}),
		)
	}
}

// products returns cosine, and the matmul of the same types and shape. Each has its
// second operand in the layout that it chooses.
func (b *bench) products(m, k, n int) (ours, standard func() error) {
	left, right, dst := dnn.Dense(dnn.S8, m, k), dnn.AnyLayout(dnn.S8, k, n), b.output(f32(m, n))
	cos := must(cosine.New(b.eng, cosine.Config{Queries: left, Keys: right, Dst: dst.Desc()}))
	mm := must(matmul.New(b.eng, matmul.Config{Src: left, Weights: right, Dst: dst.Desc()}))
	queries, _ := b.random(left)
	keys, _ := b.random(cos.KeysDesc())
	weights, _ := b.random(mm.WeightsDesc())
	args := cosine.Args{Queries: queries, Keys: keys.(*dnn.Tensor[int8]), Dst: dst}
	return func() error { return cos.Run(b.s, args) },
		func() error { return mm.Run(b.s, matmul.Args{Src: queries, Weights: weights, Dst: dst}) }
}

// compare times each side in turn, after a run that warms the caches, and keeps each
// side's best.
func compare(b *testing.B, s *dnn.Stream, ours, standard func() error) {
	best := [2]time.Duration{math.MaxInt64, math.MaxInt64}
	for b.Loop() {
		for side, run := range [2]func() error{ours, standard} {
			warm := errors.Join(run(), s.Wait())
			start := time.Now()
			if err := errors.Join(warm, run(), s.Wait()); err != nil {
				b.Fatal(err)
			}
			best[side] = min(best[side], time.Since(start))
		}
	}
	b.ReportMetric(float64(best[0]), "ns/op")
	b.ReportMetric(float64(best[1]), "standard-ns/op")
	b.ReportMetric(float64(best[1])/float64(best[0]), "ratio")
}
