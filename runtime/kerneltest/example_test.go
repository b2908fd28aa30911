package kerneltest_test

import (
	"fmt"
	"log"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/runtime/kernel"
	"github.com/dnngen/dnngen/runtime/kerneltest"
)

func ExampleVerify() {
	// A generated package has such a definition.
	twice := kernel.Define(1, `{
		"version": 1, "name": "twice", "compute": "dst[n] = 2*src[n]",
		"args": [{"name": "src", "shape": "N"}, {"name": "dst", "role": "out", "shape": "N"}]
	}`, nil)

	eng, err := cpu.New(cpu.Options{})
	if err != nil {
		log.Fatal(err)
	}
	problems, err := kerneltest.Verify(twice, eng, kerneltest.Size("N", 100))
	fmt.Println(problems > 0, err)
	// Output: true <nil>
}
