package network

import (
	"errors"
	"math"

	"github.com/dnngen/dnngen/examples/train/internal/adamw"
	"github.com/dnngen/dnngen/runtime/dnn"
)

const weightDecay = 0.01

// An optimizer moves the parameters against their gradients.
type optimizer struct {
	// updates holds the arguments of each parameter's next step.
	updates    []adamw.Args
	rate, step tensor
	steps      int
}

// parameter returns a variable that starts at zero, and is learnt.
func (n *Network) parameter(dims ...int) variable {
	p := n.variable(dims...)
	n.updates = append(n.updates, adamw.Args{
		Weights: p.value, NewWeights: p.value, Gradient: p.gradient, Rate: n.rate, Step: n.step,
		Mean: n.zeros(dims...), NewMean: n.zeros(dims...), Square: n.zeros(dims...), NewSquare: n.zeros(dims...),
	})
	return p
}

// weights returns a parameter with random values, as large as keeps the size of a signal.
func (n *Network) weights(outputs, channels, height, width int) variable {
	p, inputs := n.parameter(outputs, channels, height, width), channels*height*width
	if n.err == nil {
		values := make([]float32, outputs*inputs)
		for i := range values {
			values[i] = float32(n.random.NormFloat64() / math.Sqrt(float64(inputs)))
		}
		n.err = dnn.Write(n.stream, p.value, values)
	}
	return p
}

func (o *optimizer) update(s *dnn.Stream, rate float32) error {
	o.steps++
	if err := errors.Join(dnn.Write(s, o.rate, []float32{rate}), dnn.Write(s, o.step, []float32{float32(o.steps)})); err != nil {
		return err
	}
	for i := range o.updates {
		args := &o.updates[i]
		if _, err := adamw.DoWith(s, adamw.Config{Attrs: adamw.Attrs{Decay: weightDecay}}, *args); err != nil {
			return err
		}
		// Only a primitive's first output can run in place, so the averages take turns.
		args.Mean, args.NewMean, args.Square, args.NewSquare = args.NewMean, args.Mean, args.NewSquare, args.Square
	}
	return nil
}
