// Package downstream tests dnngen as its users meet it: through the go command, in
// modules of their own.
package downstream

import (
	"encoding/json"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/dnngen/dnngen/backends/cpu"
)

const checkout = "../.."

// TestScripts runs each script in an empty folder, with no network. In a script,
// $DNNGEN is this checkout, $ISA the best instruction set here, $TEMP the folder for
// temporary files, and dnngen the command. "snapshot DIR" prints a folder's names.
func TestScripts(t *testing.T) {
	if testing.Short() {
		t.Skip("builds several modules")
	}
	root, err := filepath.Abs(checkout)
	if err != nil {
		t.Fatal(err)
	}
	bin := t.TempDir()
	goTool(t, "mod", "download")
	goTool(t, "build", "-o", bin+string(filepath.Separator), "./cmd/dnngen")
	var env map[string]string
	if err := json.Unmarshal([]byte(goTool(t, "env", "-json", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOARCH")), &env); err != nil {
		t.Fatal(err)
	}
	eng, err := cpu.New(cpu.Options{})
	if err != nil {
		t.Fatal(err)
	}
	isa := strings.TrimPrefix(eng.Name(), "cpu ")
	if err := eng.Close(); err != nil {
		t.Fatal(err)
	}

	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(e *testscript.Env) error {
			for name, value := range env {
				e.Setenv(name, value)
			}
			e.Setenv("PATH", bin+string(filepath.ListSeparator)+e.Getenv("PATH"))
			e.Vars = append(e.Vars, "DNNGEN="+root, "ISA="+isa, "DNNGEN_ISA="+isa, "TEMP="+filepath.Join(e.WorkDir, ".tmp"),
				"CGO_ENABLED=0", "GOPROXY=off", "GOSUMDB=off", "GOWORK=off", "GOTOOLCHAIN=local")
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"snapshot": snapshot},
	})
}

func snapshot(ts *testscript.TestScript, _ bool, args []string) {
	entries, err := os.ReadDir(ts.MkAbs(args[0]))
	ts.Check(err)
	out := ts.Stdout()
	for _, e := range entries {
		_, err := out.Write([]byte(e.Name() + "\n"))
		ts.Check(err)
	}
}

// The generator must build when every generated file has been deleted.
func TestGeneratorNeedsNoGeneratedCode(t *testing.T) {
	deps := strings.Fields(goTool(t, "list", "-deps", "./cmd/dnngen"))
	if !slices.Contains(deps, "github.com/dnngen/dnngen/gen") {
		t.Fatalf("unexpected dependencies: %v", deps)
	}
	for _, dep := range deps {
		if strings.Contains(dep, "/dnngen/backends/") || strings.Contains(dep, "/dnngen/generated/") {
			t.Errorf("the command imports %s", dep)
		}
	}
}

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), "go", args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = checkout, &stderr
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("go %s: %v\n%s", strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}
