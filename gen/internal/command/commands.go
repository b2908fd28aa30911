package command

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"strings"

	"github.com/dnngen/dnngen/gen/internal/build"
	"github.com/dnngen/dnngen/gen/internal/check"
	"github.com/dnngen/dnngen/gen/internal/output"
	"github.com/dnngen/dnngen/gen/internal/scaffold"
	"github.com/dnngen/dnngen/gen/internal/try"
)

// commands starts with the default one.
var commands = []command{
	{
		name:    "generate",
		usage:   "[generate] [-check] [-out DIR] [-docs DIR] [PATH...]",
		summary: "write a Go package for each spec (the default command)",
		help: `Generate writes a Go package for each spec, in a folder beside it. A PATH is a
spec or a folder of specs, and by default the current folder.

If any spec has a mistake, nothing is written. Unchanged files are left alone,
and only files that dnngen wrote are replaced or deleted.

In a Go file, a command line follows "//go:generate".

Example:
  go tool dnngen swiglu.toml`,
		define: generate,
	},
	{
		name:    "check",
		usage:   "check PATH...",
		summary: "report the mistakes in specs, and write nothing",
		help: `Check prints every mistake in the specs as file:line:column: message. A PATH is a
spec or a folder of specs.

Example:
  dnngen check swiglu.toml`,
		define: func(*flag.FlagSet) action { return checkSpecs },
	},
	{
		name:    "new",
		usage:   "new NAME",
		summary: "write a working spec to start from, and its //go:generate line",
		help: `New writes NAME.toml, a working spec, and NAME_generate.go, which holds the spec's
go:generate line, in the current folder. It replaces no file.

Example:
  go tool dnngen new swiglu && go generate ./... && go mod tidy && go test ./...`,
		define: func(*flag.FlagSet) action { return newSpec },
	},
	{
		name:    "try",
		usage:   "try SPEC",
		summary: "build a spec, check its kernels and time them, leaving nothing behind",
		help: `Try generates a spec's package and builds it with the dnngen of the enclosing
module. It runs the worked examples, checks the kernels against the float64
interpreter, and prints the kernel chosen and its speed beside the plain Go one.
It leaves no files behind.

Example:
  go tool dnngen try swiglu.toml`,
		define: func(*flag.FlagSet) action { return trySpec },
	},
}

func generate(flags *flag.FlagSet) action {
	dry := flags.Bool("check", false, "write nothing; name the stale, missing and leftover files")
	out := flags.String("out", "", "put the packages' folders in `DIR`")
	docs := flags.String("docs", "", "write a reference page for each spec, and an index, in `DIR`")
	return func(ctx context.Context, paths []string, stdout io.Writer) error {
		if len(paths) == 0 {
			paths = []string{"."}
		}
		changes, err := build.Plan(paths, *out, *docs)
		if err := errors.Join(err, ctx.Err()); err != nil || len(changes) == 0 {
			return err
		}
		if !*dry {
			return output.Apply(changes)
		}
		for _, c := range changes {
			if _, err := fmt.Fprintf(stdout, "%s: %s\n", c.Path, c.State); err != nil {
				return err
			}
		}
		return errors.New("the generated files are out of date; run go generate")
	}
}

func checkSpecs(_ context.Context, paths []string, _ io.Writer) error {
	if len(paths) == 0 {
		return usageError("check needs a spec, or a folder of specs")
	}
	_, err := build.Check(paths)
	return err
}

func newSpec(_ context.Context, args []string, stdout io.Writer) error {
	if len(args) != 1 {
		return usageError("new needs one name")
	}
	name := strings.TrimSuffix(args[0], ".toml")
	if _, err := check.PackageName(name); err != nil {
		return usageError(err.Error())
	}
	files, err := scaffold.Write(name)
	if err != nil {
		return err
	}
	_, err = fmt.Fprintf(stdout, "Wrote %s. Edit the spec, then run:\n\n\tgo generate ./... && go mod tidy && go test ./...\n", strings.Join(files, " and "))
	return err
}

func trySpec(ctx context.Context, args []string, stdout io.Writer) error {
	if len(args) != 1 {
		return usageError("try needs one spec")
	}
	units, err := build.Check(args)
	switch {
	case err != nil:
		return err
	case len(units) != 1:
		return usageError(fmt.Sprintf("try needs one spec, but %s holds %d", args[0], len(units)))
	case units[0].Primitive == nil:
		return usageError(args[0] + " declares only functions, so there is no primitive to try")
	}
	return try.Run(ctx, units[0], stdout)
}
