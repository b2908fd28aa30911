package recurrent

import (
	"math"
	"math/rand/v2"
	"slices"
)

// The arguments of a network, with the outputs last.
const (
	srcLayer = iota
	weightsLayer
	weightsIter
	bias
	srcIter
	srcIterC
	dstLayer
	dstIter
	dstIterC
	argCount
)

// model is a problem with no regard to types and layouts.
type model struct {
	// cell is "lstm", "gru", "linear gru", or an activation of vanilla_rnn.
	cell string
	// direction counts the values of the attribute, from 0.
	direction                              int
	steps, batch, layers, channels, hidden int
	absent                                 [argCount]bool
}

const (
	rightToLeft, bothJoined = 1, 2
	reluSlope               = 0.25
)

var cells = []string{"lstm", "gru", "linear gru", "relu", "lstm", "tanh", "gru", "logistic"}

func (m model) directions() int { return 1 + m.direction/bothJoined }

func (m model) gates() (weights, biases int) {
	switch m.cell {
	case "lstm":
		return 4, 4
	case "gru":
		return 3, 3
	case "linear gru":
		return 3, 4
	}
	return 1, 1
}

// dims returns those of an argument, or nil if it is absent.
func (m model) dims(arg int) []int {
	gates, biases := m.gates()
	switch {
	case m.absent[arg] || m.cell != "lstm" && (arg == srcIterC || arg == dstIterC):
		return nil
	case arg == srcLayer:
		return []int{m.steps, m.batch, m.channels}
	case arg == weightsLayer:
		return []int{m.layers, m.directions(), m.channels, gates, m.hidden}
	case arg == weightsIter:
		return []int{m.layers, m.directions(), m.hidden, gates, m.hidden}
	case arg == bias:
		return []int{m.layers, m.directions(), biases, m.hidden}
	case arg == dstLayer && m.direction == bothJoined:
		return []int{m.steps, m.batch, 2 * m.hidden}
	case arg == dstLayer:
		return []int{m.steps, m.batch, m.hidden}
	}
	return []int{m.layers, m.directions(), m.batch, m.hidden}
}

func product(dims []int) int {
	n := 1
	for _, dim := range dims {
		n *= dim
	}
	return n
}

// solved returns row-major values for each argument: random inputs that every type
// holds exactly, zeros for those that are absent, and the outputs that follow.
func (m model) solved(random *rand.Rand) (v [argCount][]float64) {
	whole := m
	whole.absent = [argCount]bool{}
	for arg := range v {
		v[arg] = make([]float64, product(whole.dims(arg)))
		scale := 1.0 / 16
		if arg == weightsLayer || arg == weightsIter {
			// Small weights keep the gates from saturating, and errors from growing.
			scale /= math.Exp2(math.Ceil(math.Log2(float64(1+m.dims(arg)[2])) / 2))
		}
		for i := 0; i < len(v[arg]) && arg < dstLayer && !m.absent[arg]; i++ {
			v[arg][i] = scale * float64(random.IntN(33)-16)
		}
	}
	v[dstIter], v[dstIterC] = slices.Clone(v[srcIter]), slices.Clone(v[srcIterC])
	for d := range m.directions() {
		for n := range m.batch {
			m.follow(&v, d, n)
		}
	}
	return v
}

// follow takes row n of the batch through the steps of direction d.
func (m model) follow(v *[argCount][]float64, d, n int) {
	width := m.dims(dstLayer)[2]
	for t := range m.steps {
		if d == 1 || m.direction == rightToLeft {
			t = m.steps - 1 - t
		}
		x := v[srcLayer][(t*m.batch+n)*m.channels:][:m.channels]
		for l := range m.layers {
			m.step(v, l*m.directions()+d, n, x)
			x = v[dstIter][((l*m.directions()+d)*m.batch+n)*m.hidden:][:m.hidden]
		}
		for j, h := range x {
			v[dstLayer][(t*m.batch+n)*width+d*(width-m.hidden)+j] += h
		}
	}
}

func logistic(x float64) float64 { return 1 / (1 + math.Exp(-x)) }

// step updates the state and the memory of one row, in one layer and direction.
func (m model) step(v *[argCount][]float64, layer, n int, x []float64) {
	gates, biases := m.gates()
	dot := func(arg int, row []float64, g, j int) (sum float64) {
		for k, term := range row {
			sum += term * v[arg][((layer*len(row)+k)*gates+g)*m.hidden+j]
		}
		return sum
	}
	first := (layer*m.batch + n) * m.hidden
	h, reset := slices.Clone(v[dstIter][first:][:m.hidden]), make([]float64, m.hidden)
	b := func(g, j int) float64 { return v[bias][(layer*biases+g)*m.hidden+j] }
	input := func(g, j int) float64 { return dot(weightsLayer, x, g, j) + b(g, j) }
	a := func(g, j int) float64 { return input(g, j) + dot(weightsIter, h, g, j) }
	for j := 0; j < m.hidden && m.cell == "gru"; j++ {
		reset[j] = logistic(a(1, j)) * h[j]
	}
	for j := range h {
		next := &v[dstIter][first+j]
		update := func(t float64) float64 {
			u := logistic(a(0, j))
			return u*h[j] + (1-u)*math.Tanh(input(2, j)+t)
		}
		switch m.cell {
		case "lstm":
			c := &v[dstIterC][first+j]
			*c = logistic(a(1, j))**c + logistic(a(0, j))*math.Tanh(a(2, j))
			*next = logistic(a(3, j)) * math.Tanh(*c)
		case "gru":
			*next = update(dot(weightsIter, reset, 2, j))
		case "linear gru":
			*next = update(logistic(a(1, j)) * (dot(weightsIter, h, 2, j) + b(3, j)))
		case "relu":
			*next = max(a(0, j), reluSlope*a(0, j))
		case "tanh":
			*next = math.Tanh(a(0, j))
		case "logistic":
			*next = logistic(a(0, j))
		}
	}
}
