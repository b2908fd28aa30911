package compare

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"slices"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/internal/lower"
	"github.com/dnngen/dnngen/internal/trial"
	"github.com/dnngen/dnngen/internal/vector"
	"github.com/dnngen/dnngen/runtime/kernel"
	"github.com/dnngen/dnngen/tests/internal/standard"
)

// Main checks the primitive that the command line names, which is one of generated or
// a standard one. It prints how many problems agreed, or fails.
func Main(generated map[string]*kernel.Definition) {
	o := Options{ISAs: cpu.ISAs(), Large: Others}
	flag.StringVar(&o.Engine, "engine", "cpu", "the engine")
	flag.Uint64Var(&o.Seed, "seed", 0, "the seed of the problems")
	flag.IntVar(&o.Cases, "cases", 1, "the number of problems")
	flag.Parse()
	def := generated[flag.Arg(0)]
	if def == nil {
		def, o.Large = standard.Definitions()[flag.Arg(0)], Standard
	}
	found, err := 0, allCompiled(def)
	if err == nil {
		found, err = Verify(def, o)
	}
	if err != nil && !errors.Is(err, trial.ErrInconclusive) {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	fmt.Println(found)
}

// allCompiled checks that no routine of a primitive will be interpreted.
func allCompiled(def *kernel.Definition) error {
	inner, err := trial.Bridge.Definition(def)
	if err != nil {
		return err
	}
	routines, _ := lower.Routines(inner.Spec)
	for _, r := range routines {
		if key := r.Key(); !slices.ContainsFunc(inner.Code, func(c vector.Code) bool { return c.Key == key }) {
			return fmt.Errorf("the generated package lacks the routine %q", key)
		}
	}
	return nil
}
