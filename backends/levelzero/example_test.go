package levelzero_test

import (
	"errors"
	"fmt"
	"log"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/backends/levelzero"
	"github.com/dnngen/dnngen/generated/eltwise"
	"github.com/dnngen/dnngen/runtime/dnn"
)

// A program that allocates, writes and reads its tensors runs on any engine.
func Example() {
	check := func(err error) {
		if err != nil {
			log.Fatal(err)
		}
	}
	eng, err := levelzero.New(levelzero.Options{})
	if errors.Is(err, dnn.ErrUnavailable) {
		eng, err = cpu.New(cpu.Options{})
	}
	check(err)
	defer func() { check(eng.Close()) }()

	s, err := eng.NewStream(dnn.StreamOptions{})
	check(err)
	x, err := dnn.New[float32](eng, 3)
	check(err)
	values := []float32{1, -2, 3}
	check(dnn.Write(s, x, values))
	y, err := eltwise.Do(s, x, eltwise.Attrs{Alg: eltwise.AlgSquare})
	check(err)
	check(dnn.Read(s, y, values))
	fmt.Println(values)
	// Output: [1 4 9]
}
