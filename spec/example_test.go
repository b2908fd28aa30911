package spec_test

import (
	"fmt"
	"log"
	"strings"

	"github.com/dnngen/dnngen/spec"
)

func Example() {
	text, err := spec.FS.ReadFile("reorder.toml")
	if err != nil {
		log.Fatal(err)
	}
	for line := range strings.Lines(string(text)) {
		if strings.HasPrefix(line, "compute") {
			fmt.Print(line)
		}
	}
	// Output: compute = 'dst[i] = src[i]'
}
