package manual_test

import (
	"errors"
	"fmt"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/backends/opencl"
	"github.com/dnngen/dnngen/generated/binary"
	"github.com/dnngen/dnngen/generated/eltwise"
	"github.com/dnngen/dnngen/generated/softmax"
	"github.com/dnngen/dnngen/runtime/dnn"
)

// These examples are the manual's snippets that no example program has.

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func Example_runtime() {
	logits, probabilities := []float32{0, 0, 0, 1}, make([]float32, 4)

	eng, err := cpu.New(cpu.Options{})
	check(err)
	s, err := eng.NewStream(dnn.StreamOptions{})
	check(err)
	x, err := dnn.Wrap(eng, logits, 2, 2)
	check(err)
	y, err := softmax.Do(s, x, softmax.Attrs{Axis: -1})
	check(err)
	err = dnn.Read(s, y, probabilities)
	check(err)

	check(eng.Close())
	fmt.Printf("%.2f\n", probabilities)
	// Output: [0.50 0.50 0.27 0.73]
}

func Example_gpu() {
	logits, probabilities := []float32{0, 0, 0, 1}, make([]float32, 4)

	eng, err := opencl.New(opencl.Options{})
	if errors.Is(err, dnn.ErrUnavailable) {
		eng, err = cpu.New(cpu.Options{})
	}
	check(err)
	s, err := eng.NewStream(dnn.StreamOptions{})
	check(err)
	x, err := dnn.NewFrom(s, logits, 2, 2)
	check(err)
	y, err := softmax.Do(s, x, softmax.Attrs{Axis: -1})
	check(err)
	err = dnn.Read(s, y, probabilities)
	check(err)

	host, err := dnn.NewPinned[float32](eng, 2, 2)
	check(err)
	values, err := host.Data()
	check(err)
	copy(values, []float32{1, 0, 0, 0})

	_, err = s.Copy(x, host)
	check(err)
	y, err = softmax.Do(s, x, softmax.Attrs{Axis: -1})
	check(err)
	done, err := s.Copy(host, y)
	check(err)
	err = done.Wait()
	check(err)

	check(eng.Close())
	fmt.Printf("%.2f %.2f\n", probabilities, values)
	// Output: [0.50 0.50 0.27 0.73] [0.73 0.27 0.50 0.50]
}

func Example_events() {
	eng, err := cpu.New(cpu.Options{})
	check(err)
	s, err := eng.NewStream(dnn.StreamOptions{OutOfOrder: true})
	check(err)
	values := []float32{3}
	x, err1 := dnn.Wrap(eng, values, 1)
	y, err2 := dnn.Wrap(eng, []float32{4}, 1)
	d := dnn.Dense(dnn.F32, 1)
	square, err3 := eltwise.New(eng, eltwise.Config{Src: d, Dst: d, Attrs: eltwise.Attrs{Alg: eltwise.AlgSquare}})
	add, err4 := binary.New(eng, binary.Config{Src0: d, Src1: d, Dst: d, Attrs: binary.Attrs{Alg: binary.AlgAdd}})
	check(errors.Join(err1, err2, err3, err4))

	a, err := square.Submit(s, eltwise.Args{Src: x, Dst: x})
	check(err)
	b, err := square.Submit(s, eltwise.Args{Src: y, Dst: y})
	check(err)
	c, err := add.Submit(s, binary.Args{Src0: x, Src1: y, Dst: x}, a, b)
	check(err)
	err = c.Wait()
	check(err)

	check(eng.Close())
	fmt.Println(values)
	// Output: [25]
}
