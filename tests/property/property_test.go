package property

import (
	"flag"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/generated/binary"
	"github.com/dnngen/dnngen/generated/eltwise"
	"github.com/dnngen/dnngen/internal/core"
	"github.com/dnngen/dnngen/internal/invent"
	"github.com/dnngen/dnngen/internal/problem"
	"github.com/dnngen/dnngen/internal/trial"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/runtime/kernel"
	"github.com/dnngen/dnngen/tests/internal/catalog"
	"github.com/dnngen/dnngen/tests/internal/standard"
)

var (
	cases = flag.Int("cases", 40, "the `number` of problems for each primitive")
	seed  = flag.Uint64("seed", 2, "the seed of the problems")
)

func TestStandard(t *testing.T) {
	definitions := standard.Definitions()
	packages, err := os.ReadDir("../../generated")
	must(t, err)
	for _, p := range packages {
		if p.IsDir() && definitions[p.Name()] == nil && !slices.Contains(standard.Composed, p.Name()) {
			t.Errorf("the package %s is not in the list of definitions", p.Name())
		}
	}
	for _, name := range slices.Sorted(maps.Keys(definitions)) {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			must(t, verify(t, definitions[name], invent.Limits{Elements: 3e5, Terms: 2e7}, *seed, *cases, cpu.ISAs()))
		})
	}
}

// openEngines returns the engine that DNNGEN_ENGINE names, or else the CPU's, with 1
// and with 3 threads on each instruction set.
func openEngines(t *testing.T, isas []cpu.ISA) (engines []*dnn.Engine) {
	add := func(eng *dnn.Engine, err error) {
		must(t, err)
		t.Cleanup(func() { must(t, eng.Close()) })
		engines = append(engines, eng)
	}
	if name := os.Getenv("DNNGEN_ENGINE"); name != "" && name != "cpu" {
		add(catalog.Engine(name))
		return engines
	}
	for _, isa := range isas {
		for _, threads := range []int{1, 3} {
			add(cpu.New(cpu.Options{ISA: isa, Threads: threads}))
		}
	}
	return engines
}

// verify checks a primitive on each of openEngines.
func verify(t *testing.T, def *kernel.Definition, large invent.Limits, seed uint64, cases int, isas []cpu.ISA) error {
	engines := openEngines(t, isas)
	found, err := trial.Verify(def, invent.Options{
		Seed: seed, Small: invent.Limits{Elements: 4e3, Terms: 1e5}, Large: large, LargeShare: 0.3,
		Budget: 2e4, Functions: postOps(t),
	}, cases, engines...)
	var names []string
	for _, eng := range engines {
		names = append(names, eng.Name())
	}
	t.Logf("%d problems agree with the interpreter on %q", found, slices.Compact(names))
	return err
}

func postOps(t *testing.T) (ops []problem.PostOp) {
	add := func(kind problem.PostOpKind, f core.Function) {
		function, params, err := f.Resolve()
		must(t, err)
		ops = append(ops, problem.PostOp{Kind: kind, Function: function, Params: params})
	}
	for _, f := range []dnn.Eltwise{
		eltwise.Relu(0), eltwise.Relu(0.25), eltwise.Elu(1.5), eltwise.Linear(-0.5, 2), eltwise.Pow(2, 2), eltwise.Pow(1, 3),
		eltwise.Clip(-1, 6), eltwise.Round(), eltwise.Logistic(), eltwise.Swish(1.5), eltwise.SoftRelu(2), eltwise.Mish(),
		eltwise.Hardswish(1.0/6, 0.5), eltwise.GeluErf(), eltwise.GeluTanh(), eltwise.Abs(), eltwise.Exp(), eltwise.Tanh(),
	} {
		add(problem.Eltwise, core.Function(f))
	}
	for _, f := range []dnn.Binary{
		binary.Add(), binary.Add(), binary.Sub(), binary.Mul(), binary.Mul(), binary.Div(), binary.Max(), binary.Min(), binary.Ge(), binary.Ne(),
	} {
		add(problem.Binary, core.Function(f))
	}
	return ops
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
