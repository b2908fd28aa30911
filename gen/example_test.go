package gen_test

import (
	"fmt"
	"log"
	"os"
	"path/filepath"

	"github.com/dnngen/dnngen/gen"
)

func ExampleGenerate() {
	dir, err := os.MkdirTemp("", "specs")
	if err != nil {
		log.Fatal(err)
	}
	defer func() { _ = os.RemoveAll(dir) }()
	const spec = `version = 1
name = "times_two"
compute = 'dst[n] = 2*src[n]'
args.src = { shape = 'N' }
args.dst = { role = "out", shape = 'N' }
`
	if err := os.WriteFile(filepath.Join(dir, "times_two.toml"), []byte(spec), 0o666); err != nil {
		log.Fatal(err)
	}
	if err := gen.Generate(gen.Options{}, dir); err != nil {
		log.Fatal(err)
	}
	assembly, err := filepath.Glob(filepath.Join(dir, "timestwo", "*.s"))
	if err != nil {
		log.Fatal(err)
	}
	for _, path := range assembly {
		fmt.Println(filepath.Base(path))
	}
	// Output:
	// kernels_amd64.s
	// kernels_arm64.s
}
