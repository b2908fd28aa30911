// Swiglu runs a primitive that dnngen does not ship. The package in internal/swiglu
// is generated from swiglu.toml.
package main

//go:generate go run github.com/dnngen/dnngen/cmd/dnngen -out internal swiglu.toml

import (
	"errors"
	"fmt"
	"log"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/examples/swiglu/internal/swiglu"
	"github.com/dnngen/dnngen/runtime/dnn"
)

func main() {
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() (err error) {
	eng, err := cpu.New(cpu.Options{})
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, eng.Close()) }()
	s, err := eng.NewStream(dnn.StreamOptions{})
	if err != nil {
		return err
	}

	gate, err := dnn.Wrap(eng, []float32{0, 1, -1}, 1, 3)
	if err != nil {
		return err
	}
	up, err := dnn.Wrap(eng, []float32{5, 2, 2}, 1, 3)
	if err != nil {
		return err
	}
	dst, err := swiglu.Do(s, gate, up)
	if err != nil {
		return err
	}

	values := make([]float32, 3)
	if err := dnn.Read(s, dst, values); err != nil {
		return err
	}
	fmt.Printf("%.3f\n", values)
	return nil
}
