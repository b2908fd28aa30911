package main

import "math"

// reference is the encoder in plain loops and float64.
func reference(w *weights, tokens []int32) []float64 {
	x := make([][]float64, len(tokens))
	for i, token := range tokens {
		for c := range width {
			x[i] = append(x[i], float64(w.tokens[int(token)*width+c])+float64(w.positions[i*width+c]))
		}
	}
	for _, l := range w.layers {
		qkv := make([][]float64, len(x))
		for i, row := range x {
			qkv[i] = l.qkv.multiply(l.attentionNorm.normalize(row))
		}
		for i, row := range x {
			add(row, 1, l.out.multiply(attend(qkv, i)))
			wide := l.up.multiply(l.feedNorm.normalize(row))
			for c, v := range wide {
				wide[c] = v * (1 + math.Erf(v/math.Sqrt2)) / 2
			}
			add(row, 1, l.down.multiply(wide))
		}
	}
	mean := make([]float64, width)
	for _, row := range x {
		add(mean, 1/float64(len(x)), row)
	}
	return mean
}

func add(y []float64, factor float64, x []float64) {
	for i := range y {
		y[i] += factor * x[i]
	}
}

func attend(qkv [][]float64, query int) []float64 {
	result := make([]float64, width)
	for head := 0; head < width; head += headWidth {
		total, sum := 0.0, make([]float64, headWidth)
		for _, key := range qkv {
			score := 0.0
			for c := head; c < head+headWidth; c++ {
				score += qkv[query][c] * key[width+c]
			}
			weight := math.Exp(score / math.Sqrt(headWidth))
			total += weight
			add(sum, weight, key[2*width+head:])
		}
		add(result[head:head+headWidth], 1/total, sum)
	}
	return result
}

func (a affine) multiply(x []float64) []float64 {
	y := make([]float64, len(a.offset))
	for o := range y {
		y[o] = float64(a.offset[o])
		for i, v := range x {
			y[o] += v * float64(a.factor[i*len(y)+o])
		}
	}
	return y
}

func (a affine) normalize(x []float64) []float64 {
	var mean, square float64
	for _, v := range x {
		mean += v / width
		square += v * v / width
	}
	y := make([]float64, width)
	for c, v := range x {
		y[c] = float64(a.factor[c])*(v-mean)/math.Sqrt(square-mean*mean+1e-5) + float64(a.offset[c])
	}
	return y
}
