// Train teaches a small convolutional network to read handwritten digits, starting
// from random weights.
//
//	go run ./examples/train -data FOLDER [-engine NAME]
//
// The folder holds MNIST's four files, gzipped or not: train-images-idx3-ubyte,
// train-labels-idx1-ubyte, t10k-images-idx3-ubyte and t10k-labels-idx1-ubyte.
// Fashion-MNIST's will do too.
//
// The forward and backward passes are in internal/network, and use the standard
// primitives. The optimizer's step is a primitive of this example's own, which
// adamw.toml defines.
package main

//go:generate go run github.com/dnngen/dnngen/cmd/dnngen -out internal adamw.toml

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
)

func main() {
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

type options struct {
	data, engine           string
	epochs, batch, threads int
	rate                   float64
	seed                   uint64
}

const maxBatch = 4096

// run is the command. It returns the exit code.
func run(args []string, stdout, stderr io.Writer) int {
	var o options
	flags := flag.NewFlagSet("train", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&o.data, "data", "", "`folder` of MNIST's four files, such as train-images-idx3-ubyte.gz (required)")
	flags.IntVar(&o.epochs, "epochs", 3, "passes over the training images")
	flags.IntVar(&o.batch, "batch", 32, "images in each step")
	flags.Float64Var(&o.rate, "rate", 0.01, "learning rate of the first step; it falls to zero by the last")
	flags.Uint64Var(&o.seed, "seed", 1, "seed of the weights, and of the order and shifts of the images")
	flags.StringVar(&o.engine, "engine", "cpu", "`name` of the engine")
	flags.IntVar(&o.threads, "threads", 0, "threads of the CPU engine; 0 means one for each core")
	if err := flags.Parse(args); errors.Is(err, flag.ErrHelp) {
		return 0
	} else if err != nil {
		return 2
	}
	if err := o.check(flags.Args()); err != nil {
		_, _ = fmt.Fprintln(stderr, "train:", err)
		flags.Usage()
		return 2
	}
	if err := train(o, stdout); err != nil {
		_, _ = fmt.Fprintln(stderr, "train:", err)
		return 1
	}
	return 0
}

func (o options) check(rest []string) error {
	switch {
	case o.data == "" || len(rest) > 0:
		return errors.New("give -data FOLDER, and nothing but flags")
	case o.epochs < 1:
		return fmt.Errorf("-epochs is %d, but must be at least 1", o.epochs)
	case o.batch < 1 || o.batch > maxBatch:
		return fmt.Errorf("-batch is %d, but must be from 1 to %d", o.batch, maxBatch)
	case !(o.rate > 0 && o.rate <= 1):
		return fmt.Errorf("-rate is %v, but must be above 0 and at most 1", o.rate)
	}
	return nil
}
