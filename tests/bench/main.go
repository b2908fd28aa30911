// Bench times dnngen's CPU engine beside oneDNN.
//
//	go run -C tests/bench . -cases FILE [-run REGEXP] -threads N -onednn PATH_OF_LIBDNNL [-json]
//
// Both sides get the same buffers of random data and the same number of threads,
// and pack weights of layout "any" before the timing. Their outputs are compared
// first. They then take turns for several rounds, and each keeps its best time.
// The ratio is oneDNN's time over ours, so above 1 we are faster. oneDNN's time
// includes one foreign call, which matters only in the smallest cases. Where
// oneDNN cannot run a case on this CPU, its fields are empty.
//
// To compare at a lower instruction set, cap both sides:
//
//	DNNGEN_ISA=avx2 ONEDNN_MAX_CPU_ISA=AVX2 go run -C tests/bench . -onednn PATH_OF_LIBDNNL
package main

import (
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"regexp"
	"runtime"
	"slices"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/tests/bench/internal/onednn"
	"github.com/dnngen/dnngen/tests/internal/cases"
)

func main() {
	os.Exit(run(os.Args[1:], os.Stdout, os.Stderr))
}

type options struct {
	cases, pattern, onednn string
	threads, rounds        int
	json                   bool
}

// run is the command. It returns the exit code.
func run(args []string, stdout, stderr io.Writer) int {
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(stderr)
	flags.StringVar(&o.cases, "cases", "cases.jsonl", "`file` of problems, one a line")
	flags.StringVar(&o.pattern, "run", "", "time only the cases whose names match this `regexp`")
	flags.StringVar(&o.onednn, "onednn", "", "`path` of libdnnl; without it, only dnngen is timed")
	flags.IntVar(&o.threads, "threads", 1, "threads for each side")
	flags.IntVar(&o.rounds, "rounds", 8, "turns that each side gets at a case")
	flags.BoolVar(&o.json, "json", false, "print a line of JSON for each case, not a table")
	if err := flags.Parse(args); err != nil {
		return 2
	}
	if flags.NArg() > 0 || o.threads < 1 || o.rounds < 1 {
		_, _ = fmt.Fprintln(stderr, "bench: there are only flags, and -threads and -rounds must be at least 1")
		return 2
	}
	if err := benchmark(o, stdout); err != nil {
		_, _ = fmt.Fprintln(stderr, "bench:", err)
		return 1
	}
	return 0
}

// benchmark reports every selected case. One that fails does not stop the rest.
func benchmark(o options, stdout io.Writer) (err error) {
	selected, err := selectCases(o)
	if err != nil {
		return err
	}
	b := bench{threads: o.threads, rounds: o.rounds}
	if b.engine, err = cpu.New(cpu.Options{Threads: o.threads}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.engine.Close()) }()
	if b.stream, err = b.engine.NewStream(dnn.StreamOptions{}); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, b.stream.Close()) }()
	if o.onednn != "" {
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		if b.peer, err = onednn.Open(o.onednn, o.threads); err != nil {
			return err
		}
		defer b.peer.Close()
	}

	report := writeJSON
	if !o.json {
		report = writeRow
		if err := writeHeading(stdout, b.engine.Name(), o.threads); err != nil {
			return err
		}
	}
	var failures []error
	for _, c := range selected {
		r, err := b.measure(c)
		if err == nil {
			err = report(stdout, r)
		}
		if err != nil {
			failures = append(failures, fmt.Errorf("%s: %w", c.Name, err))
		}
	}
	return errors.Join(failures...)
}

func selectCases(o options) ([]*cases.Case, error) {
	pattern, err := regexp.Compile(o.pattern)
	if err != nil {
		return nil, fmt.Errorf("-run: %w", err)
	}
	all, err := cases.Read(o.cases)
	if err != nil {
		return nil, err
	}
	all = slices.DeleteFunc(all, func(c *cases.Case) bool { return !pattern.MatchString(c.Name) })
	if len(all) == 0 {
		return nil, fmt.Errorf("no case in %s matches %q", o.cases, o.pattern)
	}
	return all, nil
}
