package property

import (
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/dnngen/dnngen/internal/decl"
	"github.com/dnngen/dnngen/internal/formula"
	"github.com/dnngen/dnngen/internal/lower"
	"github.com/dnngen/dnngen/internal/trial"
)

var randomFormulas = flag.Int("formulas", 50, "the `number` of random formulas")

func TestRandomFormulas(t *testing.T) {
	t.Parallel()
	checked := 0
	for n := range *randomFormulas {
		checked++
		t.Run(strconv.Itoa(n), func(t *testing.T) {
			d := (&author{Rand: rand.New(rand.NewPCG(*seed, uint64(n)))}).spec()
			s, mistakes := formula.Check(d)
			if len(mistakes) > 0 {
				t.Fatalf("%s\n%v", d.Compute, mistakes)
			}
			// A term with "?" may read more tensors than a routine can.
			if _, mistakes := lower.Routines(s); len(mistakes) > 0 {
				checked--
				return
			}
			text, err := d.Encode()
			must(t, err)
			if err := verifyInterpreted(t, text, *seed+uint64(n), *cases/4); errors.Is(err, trial.ErrInconclusive) {
				checked--
			} else if err != nil {
				t.Errorf("%s\n%v", d.Compute, err)
			}
		})
	}
	if 4*checked < 3**randomFormulas {
		t.Errorf("only %d of %d formulas could be checked", checked, *randomFormulas)
	}
}

// author writes a random spec over the indices i, j, k and the pack a.
type author struct {
	*rand.Rand
	tensors []tensor
}

type tensor struct {
	name    string
	indices []string
}

func choose[T any](w *author, choices ...T) T { return choices[w.IntN(len(choices))] }

func (w *author) someIndices(least int) []string {
	indices := []string{"i", "j", "k", "a"}
	w.Shuffle(len(indices), func(i, j int) { indices[i], indices[j] = indices[j], indices[i] })
	return indices[:least+w.IntN(4-least)]
}

func (t tensor) arg(role string) decl.Arg {
	shape := strings.ReplaceAll(strings.ToUpper(strings.Join(t.indices, ", ")), "A", "A...")
	quant := &decl.Quant{Any: true}
	return decl.Arg{Name: t.name, Role: role, Shape: shape, Types: []string{"f32", "f32", "bf16", "s8", "u8"}, Scales: quant, ZeroPoints: quant}
}

func (w *author) spec() *decl.Spec {
	d := &decl.Spec{Version: decl.Version, Name: "random", PostOps: []string{"eltwise", "sum", "binary", "prelu"}}
	d.Attrs = []decl.Attr{{Name: "alpha", Type: "float"}, {Name: "flag", Type: "bool"}}
	w.tensors = []tensor{{"x", []string{"a", "i", "j"}}, {"w", []string{"j", "k"}}, {"v", w.someIndices(0)}}
	for _, t := range w.tensors {
		d.Args = append(d.Args, t.arg("in"))
	}
	var outputs []decl.Arg
	for n := 1 + w.IntN(4); n > 0; n-- {
		t := tensor{fmt.Sprint("t", n), w.someIndices(w.IntN(3))}
		d.Compute += fmt.Sprintf("%s[%s] = %s\n", t.name, strings.Join(t.indices, ", "), w.expr(t.indices, 1+w.IntN(3), false))
		if w.tensors = append(w.tensors, t, t); n == 1 || w.IntN(4) == 0 {
			outputs = append(outputs, t.arg("out"))
		}
	}
	w.Shuffle(len(outputs), func(i, j int) { outputs[i], outputs[j] = outputs[j], outputs[i] })
	d.Args = append(d.Args, outputs...)
	// Where the checker can prove it safe, the first output may overwrite x.
	d.Args[3].InPlace = []string{"x"}
	if _, mistakes := formula.Check(d); len(mistakes) > 0 {
		d.Args[3].InPlace = nil
	}
	return d
}

// expr writes an expression of the given indices. In a term, reads may drop it.
func (w *author) expr(indices []string, depth int, term bool) string {
	part := func() string { return w.expr(indices, depth-1, term) }
	if depth <= 0 {
		if w.IntN(8) > 0 {
			return w.read(indices, term)
		}
		return choose(w, "2", "0.5", "alpha", "J", w.index(indices, "i", false), w.index(indices, "k", false))
	}
	switch w.IntN(10) {
	case 0:
		return fmt.Sprintf(choose(w, "abs(%s)", "tanh(%s)", "-(%s)", "(%s)^2", "exp(min(%s, 2))", "floor(%s)"), part())
	case 1:
		return fmt.Sprintf(choose(w, "max(%s, %s)", "(%s) / (1 + abs(%s))", "if(flag, %s, %s)"), part(), part())
	case 2:
		return fmt.Sprintf("if(%s %s %s, %s, %s)", part(), choose(w, "<", ">="), part(), part(), part())
	case 3, 4, 5:
		bound := w.someIndices(1)
		bound = bound[:1+w.IntN(len(bound))*w.IntN(2)]
		reducer := choose(w, "sum", "sum", "sum", "sum", "maxof", "minof", "count")
		return fmt.Sprintf("%s(%s: %s)", reducer, strings.Join(bound, ", "), w.expr(slices.Concat(indices, bound), depth-1, true))
	}
	return fmt.Sprintf("(%s %s %s)", part(), choose(w, "+", "-", "*", "*"), part())
}

// read reads a tensor, and sums it over the indices that have no value here.
func (w *author) read(indices []string, term bool) string {
	t := choose(w, w.tensors...)
	if unbound := slices.DeleteFunc(slices.Clone(t.indices), func(i string) bool { return slices.Contains(indices, i) }); len(unbound) > 0 {
		all := slices.Concat(indices, unbound)
		value := w.element(t, all, true)
		if w.IntN(2) == 0 {
			value += " * " + w.read(all, true)
		}
		return fmt.Sprintf("sum(%s: %s)", strings.Join(unbound, ", "), value)
	}
	return w.element(t, indices, term)
}

func (w *author) element(t tensor, indices []string, term bool) string {
	maybe, mark := term && w.IntN(4) == 0, ""
	if maybe {
		mark = "?"
	}
	var at []string
	for _, index := range t.indices {
		at = append(at, w.index(indices, index, maybe))
	}
	return fmt.Sprintf("%s%s[%s]", t.name, mark, strings.Join(at, ", "))
}

// index writes a position along the size of own.
func (w *author) index(indices []string, own string, maybe bool) string {
	if !slices.Contains(indices, own) {
		return "1"
	}
	other := choose(w, indices...)
	if other == "a" && own != "a" {
		other = "2"
	}
	pattern := "o"
	switch {
	case maybe:
		pattern = choose(w, "o", "o", "o + 1", "o - p", "2*o + p - 1", "(o + p) / 2")
	case w.IntN(6) == 0:
		pattern = choose(w, "S - 1 - o", "(o + p) % S", "min(2*o, S - 1)")
	}
	return strings.NewReplacer("o", own, "p", other, "S", strings.ToUpper(own)).Replace(pattern)
}
