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

// TestScripts runs each script in an empty folder, with dnngen as the command.
func TestScripts(t *testing.T) {
	t.Parallel()
	env, bin := environment(t), t.TempDir()
	goTool(t, "build", "-o", bin+string(filepath.Separator), "./cmd/dnngen")
	testscript.Run(t, params("testdata", append(env, "PATH="+bin+string(filepath.ListSeparator)+os.Getenv("PATH"))))
}

// environment returns the variables of a user who has no network. $DNNGEN is this
// checkout, and $ISA the best instruction set here.
func environment(t *testing.T) []string {
	t.Helper()
	if testing.Short() {
		t.Skip("builds modules")
	}
	root, err := filepath.Abs(checkout)
	must(t, err)
	eng, err := cpu.New(cpu.Options{})
	must(t, err)
	isa := strings.TrimPrefix(eng.Name(), "cpu ")
	must(t, eng.Close())
	env := []string{"DNNGEN=" + root, "ISA=" + isa, "DNNGEN_ISA=" + isa, "CGO_ENABLED=0", "GOPROXY=off", "GOSUMDB=off", "GOWORK=off", "GOTOOLCHAIN=local"}

	goTool(t, "mod", "download")
	var inherited map[string]string
	must(t, json.Unmarshal([]byte(goTool(t, "env", "-json", "GOCACHE", "GOMODCACHE", "GOFLAGS", "GOARCH")), &inherited))
	// With -trimpath, an earlier run in another folder would answer for a test.
	inherited["GOFLAGS"] += " -count=1"
	for name, value := range inherited {
		env = append(env, name+"="+value)
	}
	return env
}

// params runs the scripts of a folder. In them $TEMP is the folder for temporary
// files, and "snapshot DIR" prints a folder's names.
func params(dir string, env []string) testscript.Params {
	return testscript.Params{
		Dir: dir,
		Setup: func(e *testscript.Env) error {
			e.Vars = slices.Concat(e.Vars, env, []string{"TEMP=" + filepath.Join(e.WorkDir, ".tmp")})
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"snapshot": snapshot},
	}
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

func goTool(t *testing.T, args ...string) string {
	t.Helper()
	return run(t, checkout, "go", args...)
}

// run returns the standard output of a program that must succeed.
func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), program, args...)
	var stderr strings.Builder
	cmd.Dir, cmd.Stderr = dir, &stderr
	cmd.Env = append(cmd.Environ(), "CGO_ENABLED=0")
	out, err := cmd.Output()
	if err != nil {
		t.Fatalf("%s %s: %v\n%s", program, strings.Join(args, " "), err, &stderr)
	}
	return string(out)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
