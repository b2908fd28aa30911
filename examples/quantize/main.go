// Quantize takes a small convolutional network from f32 to int8, and prints the error
// that results. The weights and the images are random.
//
//	go run ./examples/quantize
//
// A stored integer q stands for the real number scale * (q - zero_point). The steps are:
// run the network in f32 to learn the ranges (float.go), then choose scales, quantize the
// weights once into the engine's layouts, and run in int8 (int8.go).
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
	"github.com/dnngen/dnngen/runtime/dnn"
)

const batch, classes = 64, 10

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

	r := rand.New(rand.NewPCG(1, 2))
	net, err1 := randomNetwork(s, r)
	samples, err2 := randomImages(s, r)
	images, err3 := randomImages(s, r)
	if err := errors.Join(err1, err2, err3); err != nil {
		return err
	}
	calibration, err := net.run(s, samples)
	if err != nil {
		return err
	}
	quantized, err := quantize(s, net, calibration)
	if err != nil {
		return err
	}

	// The two are compared on images that the calibration has not seen.
	activations, err := net.run(s, images)
	if err != nil {
		return err
	}
	exact, err1 := values(s, activations[len(activations)-1])
	approximate, err2 := quantized.run(s, images)
	if err := errors.Join(err1, err2); err != nil {
		return err
	}
	return report(stdout, exact, approximate)
}

func report(stdout io.Writer, exact, approximate []float32) error {
	var noise, signal float64
	for i, want := range exact {
		noise += math.Pow(float64(approximate[i]-want), 2)
		signal += math.Pow(float64(want), 2)
	}
	class := func(logits []float32, image int) int {
		row := logits[image*classes:][:classes]
		return slices.Index(row, slices.Max(row))
	}
	same := 0
	for image := range batch {
		if class(exact, image) == class(approximate, image) {
			same++
		}
	}
	_, err := fmt.Fprintf(stdout, "relative RMS error of the logits: %.2f%%\nsame class for %d of %d images\n", 100*math.Sqrt(noise/signal), same, batch)
	return err
}

// values returns the elements of a dense f32 tensor.
func values(s *dnn.Stream, t dnn.AnyTensor) ([]float32, error) {
	data := make([]float32, t.Desc().Bytes()/4)
	return data, dnn.Read(s, t.(*dnn.Tensor[float32]), data)
}
