package check

import (
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/dnngen/dnngen/internal/decl"
	"github.com/dnngen/dnngen/internal/formula"
)

func TestStandardDerivatives(t *testing.T) {
	standard, err := StandardFunctions()
	if err != nil {
		t.Fatal(err)
	}
	for _, fn := range standard {
		names := slices.Concat(fn.Inputs, fn.Params)
		list := strings.Join(names, ", ")
		// at returns an expression of fn's arguments at a point.
		at := func(expression string, point []float64) float64 {
			functions, mistakes := formula.CheckFunctions(&decl.Spec{Functions: append(slices.Clip(standard),
				decl.Function{Name: "probe", Inputs: names, Compute: expression},
				decl.Function{Name: "value", Inputs: []string{"x"}, Compute: "probe(" + strings.ReplaceAll(strings.Trim(fmt.Sprint(point), "[]"), " ", ", ") + ")"},
			)})
			if len(mistakes) > 0 {
				t.Fatal(mistakes)
			}
			return formula.Fold(functions[len(functions)-1].Body)
		}
		call, checked := fn.Name+"("+list+")", 0
		for _, point := range [][]float64{{-1.3, 0.4, 0.9}, {0.6, 0.4, 0.9}, {2.1, 0.4, 2}, {7, -1.5, 0.2}} {
			point = point[:len(names)]
			for i, name := range names {
				const h = 1e-6
				above, below := slices.Clone(point), slices.Clone(point)
				above[i], below[i] = point[i]+h, point[i]-h
				want := (at(call, above) - at(call, below)) / (2 * h)
				if math.IsNaN(want) {
					continue
				}
				checked++
				if got := at("derivative("+call+", "+name+")", point); !(math.Abs(got-want) <= 1e-7*max(1, math.Abs(want))) {
					t.Errorf("the derivative of %s by %s at %v is %v, want %v", call, name, point, got, want)
				}
			}
		}
		if checked < 2*len(names) {
			t.Errorf("%s is defined at too few of the points", fn.Name)
		}
	}
}
