package main

import (
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/dnngen/dnngen/tests/bench/internal/results"
)

const rowFormat = "%-34s %8s %14s %8s %5s %-14s %s\n"

func printHeading(w io.Writer, r results.GPUReport, created time.Duration) error {
	title := r.Engine
	if r.Peer != "" {
		title += " beside " + r.Peer
	}
	_, err := fmt.Fprintf(w, "%s; kernels built in %.1f s\n"+rowFormat, title, created.Seconds(),
		"case", "µs", "rate", "peer µs", "ratio", "goal", "dnngen")
	return err
}

// figure prints a dash for what was not measured.
func figure(format string, value float64) string {
	if value == 0 {
		return "-"
	}
	return fmt.Sprintf(format, value)
}

func printRow(w io.Writer, r results.GPURow) error {
	if r.Error != "" {
		_, err := fmt.Fprintf(w, "%-34s FAILED (%s): %s\n", r.Name, r.Impl, r.Error)
		return err
	}
	goal := r.Goal.Of
	switch {
	case r.Goal.Mean != "":
		goal = "mean"
	case strings.Contains(goal, "/"):
		goal = "case"
	}
	if r.Goal.Ratio > 0 {
		goal = fmt.Sprintf("%.2f %s", r.Goal.Ratio, goal)
	}
	if r.Missed() {
		goal += " MISS"
	}
	rate, unit := r.Rate()
	_, err := fmt.Fprintf(w, rowFormat, r.Name, figure("%.1f", r.Ns/1e3), figure("%.1f "+unit, rate),
		figure("%.1f", r.PeerNs/1e3), figure("%.2f", r.Ratio()), goal, r.Impl)
	return err
}

func printMeans(w io.Writer, r results.GPUReport) error {
	for _, m := range r.Means() {
		if _, err := fmt.Fprintf(w, "%s: %d cases, %d failed, %.1f µs in all; geometric mean %s, worst %s, goal %.2f\n",
			m.Mean, m.Cases, m.Failed, m.Ns/1e3, figure("%.2f", m.Value), figure("%.2f", m.Worst), m.Ratio); err != nil {
			return err
		}
	}
	return nil
}
