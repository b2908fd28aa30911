package cpu_test

import (
	"fmt"
	"log"

	"github.com/dnngen/dnngen/backends/cpu"
)

func ExampleNew() {
	eng, err := cpu.New(cpu.Options{Threads: 2, ISA: cpu.Portable})
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(eng.Name())
	if err := eng.Close(); err != nil {
		log.Fatal(err)
	}
	// Output: cpu portable
}
