package try

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/dnngen/dnngen/gen/internal/emit"
)

const howToAdd = "\tgo get -tool " + emit.Module + "/cmd/dnngen"

// module runs programs in the root of a Go module, with all their temporary files
// in a scratch folder.
type module struct {
	root, scratch string
	// flags go to each go command that loads the module.
	flags []string
}

// findModule returns the module around the first of the folders that is in one
// with dnngen.
func findModule(ctx context.Context, scratch string, folders ...string) (*module, error) {
	scratch, err := filepath.Abs(scratch)
	if err != nil {
		return nil, err
	}
	problem := errors.New("try builds inside a Go module, and this folder is not in one. Make one and add dnngen:\n\n\tgo mod init example.com/ops\n" + howToAdd)
	for _, folder := range folders {
		m := &module{root: folder, scratch: scratch}
		out, err := m.run(ctx, "go", "env", "GOMOD", "GOWORK")
		if err != nil {
			return nil, err
		}
		gomod, gowork, _ := strings.Cut(out, "\n")
		if gomod = strings.TrimSpace(gomod); gomod == "" || gomod == os.DevNull {
			continue
		}
		m.root = filepath.Dir(gomod)
		if gowork = strings.TrimSpace(gowork); gowork == "" || gowork == "off" {
			if err := m.copyModFiles(); err != nil {
				return nil, err
			}
		}
		if _, err = m.goTool(ctx, []string{"list", "-m"}, emit.Module); err == nil {
			return m, nil
		}
		problem = fmt.Errorf("the module in %s has no dnngen to build with: %w\nAdd it:\n\n%s", m.root, err, howToAdd)
	}
	return nil, problem
}

// copyModFiles makes the go command work on copies of go.mod and go.sum, so that
// whatever it adds to them is thrown away.
func (m *module) copyModFiles() error {
	for _, ext := range []string{".mod", ".sum"} {
		data, err := os.ReadFile(filepath.Join(m.root, "go"+ext))
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return err
		}
		if err := os.WriteFile(filepath.Join(m.scratch, "try"+ext), data, 0o666); err != nil {
			return err
		}
	}
	m.flags = []string{"-modfile=" + filepath.Join(m.scratch, "try.mod")}
	return nil
}

// buildTests builds the test program of the overlaid root package.
func (m *module) buildTests(ctx context.Context, overlay, program string) error {
	verb := []string{"test", "-c", "-vet=off", "-overlay=" + overlay, "-o=" + program}
	_, err := m.goTool(ctx, verb, ".")
	if err != nil && m.flags != nil {
		// Until a module imports the CPU engine, its go.sum and its vendor folder
		// lack what the engine needs.
		_, err = m.goTool(ctx, verb, "-mod=mod", ".")
	}
	return err
}

func (m *module) goTool(ctx context.Context, verb []string, args ...string) (string, error) {
	return m.run(ctx, "go", slices.Concat(verb, m.flags, args)...)
}

// run returns a program's standard output, or an error with all that it printed.
func (m *module) run(ctx context.Context, program string, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = m.root
	cmd.Env = append(cmd.Environ(), "GOTMPDIR="+m.scratch, "CGO_ENABLED=0", "GOOS="+runtime.GOOS, "GOARCH="+runtime.GOARCH)
	// When interrupted, and not killed, the go command waits for its compilers.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.WaitDelay = 10 * time.Second
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if printed := strings.TrimSpace(string(stdout) + stderr.String()); err != nil && printed != "" {
		err = errors.New(printed)
	}
	return string(stdout), err
}
