package main

import (
	"fmt"
	"strings"
	"testing"
)

// Rounding dst alone costs half a step. Rounding src and the weights adds noise
// of about a third of a step, and so at most two in these 50,000 outputs.
func TestErrorIsSmall(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	_, errors, _ := strings.Cut(out.String(), "largest error:")
	var steps, percent float64
	if _, err := fmt.Sscanf(errors, " %f steps of dst\nrelative RMS error: %f%%", &steps, &percent); err != nil {
		t.Fatalf("%v in:\n%s", err, &out)
	}
	if !(steps >= 0.5 && steps < 2.5 && percent < 1.5) {
		t.Errorf("want 0.5 to 2.5 steps, and under 1.5%%:\n%s", &out)
	}
}
