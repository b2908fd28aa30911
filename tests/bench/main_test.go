package main

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/dnngen/dnngen/tests/bench/internal/workload"
	"github.com/dnngen/dnngen/tests/internal/cases"
)

func TestJSONWithoutPeer(t *testing.T) {
	const name = "small/matmul_1x64x64_relu"
	var stdout, stderr strings.Builder
	if code := run([]string{"-run", name, "-threads", "2", "-rounds", "1", "-json"}, &stdout, &stderr); code != 0 {
		t.Fatalf("exit code %d: %s", code, &stderr)
	}
	var r result
	if err := json.Unmarshal([]byte(stdout.String()), &r); err != nil {
		t.Fatal(err)
	}
	nulls := strings.HasSuffix(stdout.String(), `"peer_impl":null,"peer_ns":null,"ratio":null}`+"\n")
	if r.Name != name || r.Threads != 2 || r.Impl == "" || r.Ns <= 0 || !nulls {
		t.Errorf("printed %s", &stdout)
	}
}

func TestMisuse(t *testing.T) {
	for args, want := range map[string]string{
		"-threads 0":               "at least 1",
		"-run (":                   "-run: ",
		"-run nothing":             "no case in cases.jsonl matches",
		"-cases absent.jsonl":      "absent.jsonl",
		"-onednn ./absent/dnnl.so": "loading oneDNN",
	} {
		var stdout, stderr strings.Builder
		if code := run(strings.Fields(args), &stdout, &stderr); code == 0 || !strings.Contains(stderr.String(), want) {
			t.Errorf("%s: exit code %d and %q, want a failure with %q", args, code, &stderr, want)
		}
	}
}

func TestCompare(t *testing.T) {
	dst := cases.Tensor{Type: "f32", Dims: cases.Sizes{1}, Layout: "a"}
	w, err := workload.New(&cases.Case{Args: map[string]cases.Tensor{"dst": dst}})
	if err != nil {
		t.Fatal(err)
	}
	// Each side adds to dst, as a sum post-op does.
	add := func(v float64) func() error {
		return func() error {
			buf := w.Memory[workload.Dst]
			dst.Type.Setter(buf)(0, dst.Type.Decode(buf)[0]+v)
			return nil
		}
	}
	if err := compare(w, add(10), add(10)); err != nil {
		t.Errorf("equal outputs: %v", err)
	}
	if err := compare(w, add(10), add(10.01)); err == nil {
		t.Error("different outputs passed")
	}
}
