package property

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/gen"
	"github.com/dnngen/dnngen/internal/invent"
	"github.com/dnngen/dnngen/internal/vector"
	"github.com/dnngen/dnngen/runtime/kernel"
)

var compiled = flag.Bool("compiled", false, "also build the formulas' packages, and run their own tests")

const (
	header    = "version = 1\nname = %q\npost_ops = [\"eltwise\", \"sum\", \"binary\", \"prelu\"]\n"
	quantized = `types = ["f32", "bf16", "s8", "u8", "u4"], scales = "any", zero_points = "any"`
)

func formulas(t *testing.T) []txtar.File {
	archive, err := txtar.ParseFile("testdata/formulas.txtar")
	must(t, err)
	return archive.Files
}

// generate writes a formula's spec and package in dir, and returns the package's folder.
func generate(t *testing.T, dir string, f txtar.File) string {
	name, path := strings.TrimSuffix(f.Name, ".toml"), filepath.Join(dir, f.Name)
	text := fmt.Sprintf(header, name) + strings.ReplaceAll(string(f.Data), "QUANTIZED", quantized)
	must(t, os.WriteFile(path, []byte(text), 0o666))
	must(t, gen.Generate(gen.Options{}, path))
	return filepath.Join(dir, strings.ReplaceAll(name, "_", ""))
}

// verifyInterpreted tests lowering and scheduling. The formula's own routines are
// interpreted, which needs no build, and so one instruction set is enough.
func verifyInterpreted(t *testing.T, declaration string, seed uint64, cases int) error {
	return verify(t, kernel.Define(vector.ABI, declaration, nil), invent.Limits{Elements: 5e4, Terms: 2e5}, seed, cases, cpu.ISAs()[:1])
}

func TestFormulas(t *testing.T) {
	declaration := regexp.MustCompile("(?s)const declaration = `(.*?)`")
	for _, f := range formulas(t) {
		t.Run(strings.TrimSuffix(f.Name, ".toml"), func(t *testing.T) {
			t.Parallel()
			source, err := os.ReadFile(filepath.Join(generate(t, t.TempDir(), f), "definition.go"))
			must(t, err)
			text := declaration.FindSubmatch(source)
			if text == nil {
				t.Fatalf("no declaration in:\n%s", source)
			}
			must(t, verifyInterpreted(t, string(text[1]), *seed, *cases))
		})
	}
}

func TestCompiledFormulas(t *testing.T) {
	if !*compiled {
		t.Skip("takes minutes; pass -compiled")
	}
	root, err := filepath.Abs("../..")
	must(t, err)
	dir := t.TempDir()
	for _, f := range formulas(t) {
		generate(t, dir, f)
	}
	for _, args := range [][]string{
		{"mod", "init", "example.com/formulas"},
		{"work", "init", ".", root},
		{"test", "./..."},
	} {
		cmd := exec.CommandContext(t.Context(), "go", args...)
		cmd.Dir = dir
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, out)
		}
	}
}
