package gen_test

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dnngen/dnngen/gen"
	"github.com/dnngen/dnngen/gen/internal/check"
)

// A spec can take the name of any standard function, whatever others call that, so the
// standard ones can grow.
func TestStandardFunctionsGiveWay(t *testing.T) {
	standard, err := check.StandardFunctions()
	if err != nil {
		t.Fatal(err)
	}
	spec := "version = 1\nname = 'own'\n[functions]\nstandard_clip.compute = 'x'\n"
	for _, fn := range standard {
		if !strings.HasPrefix(fn.Compute, fn.Name+"(") { // else it is a built-in one
			path := filepath.Join(t.TempDir(), "own.toml")
			write(t, path, fmt.Sprintf("%s%s = { inputs = ['a', 'b', 'c', 'd'], compute = 'a' }", spec, fn.Name))
			if err := gen.Check(path); err != nil {
				t.Errorf("%s: %v", fn.Name, err)
			}
		}
	}
}

// Users' specs and users' files in a generated package may have any name but these. So a
// name that the generator gains must give way to theirs.
func TestGeneratedNamesAreClosed(t *testing.T) {
	_, files := generate(t, `version = 1
name = "x"
compute = 'xb[n] = xe(xa[n])'
post_ops = ["eltwise", "sum", "binary", "prelu"]
args.xa = { shape = 'N', scales = "any", zero_points = "any" }
args.xb = { role = "out", shape = 'N' }
attrs.xe = { type = "enum", values = ["xf"] }
functions.xf.compute = '2*x'
examples.one = { xe = "xf", xa = [1], xb = [2] }
`)
	names := map[string]bool{}
	routine := regexp.MustCompile(`^(xfM|m)ap\d+(Key|Go|AVX2|AVX512|NEON)?$`)
	for file, text := range files {
		if path.Dir(file) != "x" {
			continue
		}
		if names[path.Base(file)] = true; path.Ext(file) != ".go" {
			continue
		}
		f, err := parser.ParseFile(token.NewFileSet(), file, text, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		for _, name := range declared(f) {
			if !routine.MatchString(name) && !strings.HasSuffix(name, "_") {
				names[name] = true
			}
		}
	}
	want := strings.Fields(`
		Args Args.PostOps Args.Xa Args.XaScales Args.XaZeroPoints Args.Xb Attrs Attrs.Xe BenchmarkRun Config Config.Attrs
		Config.PostOps Config.Scales Config.Xa Config.Xb Config.ZeroPoints Do DoWith ExampleNew Implementation New ParseXe
		PostOps Primitive Register Scales Scales.Xa TestExamples TestKernels XbDims Xe XeXf Xf ZeroPoints ZeroPoints.Xa abi
		attrs.go binding config.go declaration definition definition.go doc.go engineWithISA exampleRead exampleValue
		failOnError functions.go kernels.go kernels_amd64.go kernels_amd64.s kernels_arm64.go kernels_arm64.s kernels_other.go
		primitive.go primitive_test.go problemHints register.go routines runExample typedArgs typedConfig xeNames xfDeclaration
		xfDefinition xfRoutines`)
	if got := slices.Sorted(maps.Keys(names)); !slices.Equal(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

// declared returns the names of a file's package scope, and the exported fields of its structs.
func declared(f *ast.File) (names []string) {
	ast.Inspect(f, func(n ast.Node) bool {
		switch n := n.(type) {
		case *ast.FuncDecl:
			if n.Recv == nil {
				names = append(names, n.Name.Name)
			}
			return false
		case *ast.ValueSpec:
			names = append(names, n.Names[0].Name)
		case *ast.TypeSpec:
			names = append(names, n.Name.Name)
			if s, ok := n.Type.(*ast.StructType); ok {
				for _, field := range s.Fields.List {
					if field.Names[0].IsExported() {
						names = append(names, n.Name.Name+"."+field.Names[0].Name)
					}
				}
			}
		}
		return true
	})
	return names
}
