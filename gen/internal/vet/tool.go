package vet

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"

	"golang.org/x/tools/go/analysis/unitchecker"
)

// Serve acts as the tool of "go vet -vettool" and exits, if that is what started
// the process. Otherwise it returns.
func Serve() {
	args := os.Args[1:]
	if len(args) == 1 && (args[0] == "-V=full" || args[0] == "-flags") || len(args) > 0 && strings.HasSuffix(args[len(args)-1], "vet.cfg") {
		unitchecker.Main(Analyzer)
	}
}

// Run has go vet apply the check to packages. The tool is this very program, which
// must call Serve.
func Run(ctx context.Context, packages []string, stdout, stderr io.Writer) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	// Under -trimpath, go vet replays the cached findings of a copy in another folder,
	// with that folder's paths.
	cmd := exec.CommandContext(ctx, "go", append([]string{"vet", "-trimpath=false", "-vettool=" + self}, packages...)...)
	cmd.Stdout, cmd.Stderr = stdout, stderr
	err = cmd.Run()
	if exit := (*exec.ExitError)(nil); errors.As(err, &exit) {
		return errors.New("go vet found the mistakes above")
	}
	return err
}
