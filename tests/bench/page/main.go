// Page makes the performance page and its chart from the file that the command in
// ../collect writes.
//
//	go run -C tests/bench ./page [-o FOLDER] FILE
package main

import (
	"bytes"
	"embed"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"text/template"

	"github.com/dnngen/dnngen/tests/bench/internal/results"
)

// Each template makes the file of its name. A section for another kind of engine is
// a field of results.Report and a part of the page's template.
//
//go:embed performance.md.tmpl performance.svg.tmpl
var templates embed.FS

func main() {
	os.Exit(run(os.Args[1:], os.Stderr))
}

// run is the command. It returns the exit code.
func run(args []string, stderr io.Writer) int {
	flags := flag.NewFlagSet("page", flag.ContinueOnError)
	flags.SetOutput(stderr)
	dir := flags.String("o", "../../docs", "`folder` for performance.md and performance.svg")
	if err := flags.Parse(args); err != nil {
		return 2
	}
	if flags.NArg() != 1 {
		_, _ = fmt.Fprintln(stderr, "page: give one file of results, after any flags")
		return 2
	}
	if err := write(flags.Arg(0), *dir); err != nil {
		_, _ = fmt.Fprintln(stderr, "page:", err)
		return 1
	}
	return 0
}

func write(input, dir string) error {
	text, err := os.ReadFile(input)
	if err != nil {
		return err
	}
	var p page
	if err := json.Unmarshal(text, &p.Report); err != nil {
		return fmt.Errorf("%s: %w", input, err)
	}
	if len(p.caseNames()) == 0 {
		return errors.New(input + " has no cases: it must come from the command collect")
	}
	t, err := template.ParseFS(templates, "*.tmpl")
	if err != nil {
		return err
	}
	for _, name := range []string{"performance.md", "performance.svg"} {
		var out bytes.Buffer
		if err := t.ExecuteTemplate(&out, name+".tmpl", p); err != nil {
			return err
		}
		if err := os.WriteFile(filepath.Join(dir, name), out.Bytes(), 0o666); err != nil {
			return err
		}
	}
	return nil
}

// A page is a report with the methods that the templates call.
type page struct{ results.Report }
