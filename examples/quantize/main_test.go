package main

import (
	"fmt"
	"strings"
	"testing"
)

// Each of the six roundings to 8 bits costs about half a per cent, and they add as squares.
// An error of nothing would mean that nothing was quantized.
func TestErrorIsSmall(t *testing.T) {
	var out strings.Builder
	if err := run(&out); err != nil {
		t.Fatal(err)
	}
	var percent float64
	var same int
	if _, err := fmt.Sscanf(out.String(), "relative RMS error of the logits: %f%%\nsame class for %d", &percent, &same); err != nil {
		t.Fatalf("%v in:\n%s", err, &out)
	}
	if !(percent > 0.1 && percent < 2) || same < batch*9/10 {
		t.Errorf("want 0.1%% to 2%%, and the same class for nine images in ten:\n%s", &out)
	}
}
