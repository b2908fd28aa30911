package main

import (
	"math"
	"math/rand/v2"
)

// The model's sizes.
const (
	vocabulary = 256
	maxLength  = 128
	heads      = 4
	headWidth  = 16
	width      = heads * headWidth
	hidden     = 4 * width
	depth      = 2
)

// weights holds a model in Go memory.
type weights struct {
	tokens    []float32 // [vocabulary, width]
	positions []float32 // [maxLength, width]
	layers    [depth]layerWeights
}

type layerWeights struct {
	attentionNorm, feedNorm affine
	qkv, out, up, down      affine
}

// affine is a matrix [inputs, outputs] and its bias, or a norm's scale and shift.
type affine struct{ factor, offset []float32 }

// randomWeights stands in for a trained model.
func randomWeights() *weights {
	r := rand.New(rand.NewPCG(1, 2))
	draw := func(n int, mean, deviation float64) []float32 {
		values := make([]float32, n)
		for i := range values {
			values[i] = float32(mean + deviation*r.NormFloat64())
		}
		return values
	}
	norm := func() affine { return affine{draw(width, 1, 0.1), draw(width, 0, 0.1)} }
	dense := func(in, out int) affine {
		return affine{draw(in*out, 0, 1/math.Sqrt(float64(in))), draw(out, 0, 0.1)}
	}
	w := &weights{tokens: draw(vocabulary*width, 0, 1), positions: draw(maxLength*width, 0, 1)}
	for i := range w.layers {
		w.layers[i] = layerWeights{
			attentionNorm: norm(), qkv: dense(width, 3*width), out: dense(width, width),
			feedNorm: norm(), up: dense(width, hidden), down: dense(hidden, width),
		}
	}
	return w
}
