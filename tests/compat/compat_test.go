package main

import (
	"go/types"
	"strings"
	"testing"

	"golang.org/x/tools/txtar"
)

const sample = `-- names --
dnngen generate -check
-- op --
package op
type Alg int
const AlgMax Alg = 1
type Config struct {
	_ [0]func()
	Size int
}
func Do[X any](x X) error
type Pool interface {
	Threads() int
}
`

func TestBreaks(t *testing.T) {
	for _, c := range []struct{ from, to, want string }{
		{"Size int", "Size, Other int", ""},
		{"-- op --", "dnngen list\n-- op --", ""},
		{"Size int", "", "Config.Size: removed"},
		{"= 1", "= 2", "AlgMax: value changed"},
		{"x X", "x, y X", "Do: changed"},
		{"Threads() int", "Threads() int; Wait()", "Pool.Wait: added"},
		{"-check", "-verify", "dnngen generate -check: removed"},
		{"-- op --", "-- other --", "op: removed"},
	} {
		broken, err := breaks(txtar.Parse([]byte(sample)), txtar.Parse([]byte(strings.Replace(sample, c.from, c.to, 1))), &tree{})
		if got := strings.Join(broken, "\n"); err != nil || !strings.Contains(got, c.want) || c.want == "" && got != "" {
			t.Errorf("%q to %q: got %q, %v; want %q", c.from, c.to, got, err, c.want)
		}
	}
}

func TestDeclarationsThatCannotGrow(t *testing.T) {
	imports := &tree{packages: map[string]*types.Package{}}
	hidden, err := typeCheck(txtar.File{Name: "internal/ir", Data: []byte("package ir; type Node int")}, imports)
	if err != nil {
		t.Fatal(err)
	}
	imports.packages[hidden.Path()] = hidden
	for text, want := range map[string]string{
		"type Options struct{ Threads int }":                     "allows unkeyed literals",
		`import "` + hidden.Path() + `"; func Lower() []ir.Node`: "Lower shows a type of " + hidden.Path(),
		`import "` + hidden.Path() + `"; type Node = ir.Node`:    "Node shows a type of",
	} {
		pkg, err := typeCheck(txtar.File{Name: "op", Data: []byte("package op; " + text)}, imports)
		if err == nil {
			_, err = declarations(pkg)
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
