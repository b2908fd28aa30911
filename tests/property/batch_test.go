package property

import (
	"bytes"
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"time"
)

// batchModule lies under this package, and so can import its internal ones.
const batchModule = "github.com/dnngen/dnngen/tests/property/batch"

// target is an engine, or with an emulator an instruction set that the machine lacks.
type target struct {
	name, engine, arch, emulator string
	// slowness divides the number of problems.
	slowness int
}

var targets = []target{
	{name: "cpu", engine: "cpu", arch: runtime.GOARCH, slowness: 1},
	{name: "neon", engine: "cpu", arch: "arm64", emulator: "qemu-aarch64", slowness: 4},
	{name: "opencl", engine: "opencl", arch: runtime.GOARCH, slowness: 10},
	{name: "levelzero", engine: "levelzero", arch: runtime.GOARCH, slowness: 10},
}

// batch is a module of generated packages, and a program that checks any of them. Each
// check is a process of its own, so that a crash or a hang is one failure.
type batch struct {
	dir string
	// imports and table are the lines of the program that name the packages.
	imports, table strings.Builder
}

// add generates a subject's package, unless it is a standard one.
func (b *batch) add(s subject) error {
	if s.spec == "" {
		return nil
	}
	if err := s.generate(b.dir); err != nil {
		return err
	}
	fmt.Fprintf(&b.imports, "import _%s %q\n", s.pkg(), batchModule+"/"+s.pkg())
	fmt.Fprintf(&b.table, "%q: _%s.Definition,\n", s.name, s.pkg())
	return os.WriteFile(filepath.Join(b.dir, s.pkg(), "export.go"), fmt.Appendf(nil, "package %s\n\nvar Definition = definition\n", s.pkg()), 0o666)
}

// close writes the program and its module.
func (b *batch) close(ctx context.Context) error {
	const program = `package main

import "github.com/dnngen/dnngen/runtime/kernel"
import "github.com/dnngen/dnngen/tests/property/internal/compare"
%s
func main() { compare.Main(map[string]*kernel.Definition{
%s}) }
`
	root, err := filepath.Abs("../..")
	if err == nil {
		err = os.WriteFile(filepath.Join(b.dir, "main.go"), fmt.Appendf(nil, program, &b.imports, &b.table), 0o666)
	}
	if err == nil {
		_, err = b.run(ctx, nil, "go", "mod", "init", batchModule)
	}
	if err == nil {
		_, err = b.run(ctx, nil, "go", "work", "init", ".", root)
	}
	return err
}

// program returns the path of the program for a target, which it builds once.
func (b *batch) program(ctx context.Context, on target) (string, error) {
	path, tags := filepath.Join(b.dir, "check-"+on.name+".exe"), ""
	if on.emulator == "" {
		path = filepath.Join(b.dir, "check.exe")
	} else {
		tags = "cpuonly"
	}
	if _, err := os.Stat(path); err == nil {
		return path, nil
	}
	_, err := b.run(ctx, []string{"GOARCH=" + on.arch}, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-tags="+tags, "-o", path)
	return path, err
}

// check returns how many of a subject's problems agreed with the interpreter.
func (b *batch) check(ctx context.Context, s subject, on target) (int, error) {
	const hang = 10 * time.Minute
	program, err := b.program(ctx, on)
	if err != nil {
		return 0, err
	}
	command := []string{program, "-engine", on.engine, "-seed", fmt.Sprint(s.seed), "-cases", fmt.Sprint(max(*cases/on.slowness, 1)), s.name}
	if on.emulator != "" {
		command = append([]string{on.emulator}, command...)
	}
	ctx, cancel := context.WithTimeout(ctx, hang)
	defer cancel()
	out, err := b.run(ctx, nil, command...)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(strings.TrimSpace(out))
}

func (b *batch) run(ctx context.Context, env []string, command ...string) (string, error) {
	var complaints bytes.Buffer
	cmd := exec.CommandContext(ctx, command[0], command[1:]...)
	cmd.Dir, cmd.Stderr = b.dir, &complaints
	cmd.Env = append(append(os.Environ(), "CGO_ENABLED=0", "GOWORK="), env...)
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("%s: %w\n%.6000s", filepath.Base(command[0]), err, &complaints)
	}
	return string(out), nil
}
