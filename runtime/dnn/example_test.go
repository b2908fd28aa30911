package dnn_test

import (
	"fmt"
	"log"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/runtime/dnn"
)

func ExampleSlice() {
	eng, err := cpu.New(cpu.Options{})
	if err != nil {
		log.Fatal(err)
	}
	x, err := dnn.Wrap(eng, []float32{1, 2, 3, 4, 5, 6}, 3, 2)
	if err != nil {
		log.Fatal(err)
	}
	rows, err := dnn.Slice(x, 0, 1, 3)
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(rows.Desc())
	fmt.Println(rows.Data())
	// Output:
	// f32[2 2]
	// [3 4 5 6] <nil>
}

func ExampleLayout() {
	blocked := dnn.Layout(dnn.F32, "aBcd16b", 1, 3, 8, 8)
	fmt.Println(blocked, blocked.Bytes())
	fmt.Println(dnn.Layout(dnn.F32, "ba", 1, 3, 8).Err())
	// Output:
	// f32[1 3 8 8] aBcd16b 4096
	// layout tag "ba" names 2 dims, but the tensor has dims [1 3 8]
}
