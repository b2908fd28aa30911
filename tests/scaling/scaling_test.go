package scaling

import (
	"encoding/json"
	"fmt"
	"math"
	"runtime"
	"slices"
	"testing"

	"github.com/dnngen/dnngen/backends/cpu"
	"github.com/dnngen/dnngen/runtime/dnn"
	"github.com/dnngen/dnngen/tests/internal/cases"
	"github.com/dnngen/dnngen/tests/internal/catalog"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

type args = map[string]cases.Tensor

func tensor(layout string, dims ...int) cases.Tensor {
	return cases.Tensor{Type: "f32", Dims: dims, Layout: layout}
}

func newCase(t *testing.T, primitive, params string, tensors args) *cases.Case {
	c := &cases.Case{Primitive: primitive, Args: tensors}
	check(t, json.Unmarshal([]byte(params), &c.Params))
	return c
}

func attention(t *testing.T, heads, length, size int) *cases.Case {
	x := tensor("abcd", 1, heads, length, size)
	return newCase(t, "sdpa", `{"causal": "top_left"}`, args{"q": x, "k": x, "v": x, "dst": x})
}

func newEngine(t *testing.T, threads int) *dnn.Engine {
	eng, err := cpu.New(cpu.Options{Threads: threads})
	check(t, err)
	t.Cleanup(func() { check(t, eng.Close()) })
	return eng
}

// bind creates c's primitive, with inputs of zeros and an output that lies in dst.
// It also returns the bytes of those inputs.
func bind(t *testing.T, s *dnn.Stream, c *cases.Case, dst []float32) (run func() error, inputBytes int) {
	p, err := catalog.New(s.Engine(), c)
	check(t, err)
	tensors := catalog.Tensors{}
	for _, b := range c.Buffers() {
		desc, err := p.Desc(b.Arg)
		check(t, err)
		if b.Arg == "dst" {
			tensors[b.ID], err = dnn.WrapDesc(s.Engine(), dst, desc)
		} else {
			tensors[b.ID], err = dnn.Alloc(s.Engine(), desc)
			inputBytes += desc.Bytes()
		}
		check(t, err)
	}
	run, err = p.Bind(s, tensors)
	check(t, err)
	return run, inputBytes
}

// TestAttentionMemory counts all that a new engine allocates to create and run
// attention, beside its tensors. The heads are narrow, so that a matrix of scores
// would dwarf the rest.
func TestAttentionMemory(t *testing.T) {
	const heads, size, short, factor = 2, 16, 1024, 4
	scratch := func(length int) int {
		s, err := newEngine(t, 1).NewStream(dnn.StreamOptions{})
		check(t, err)
		c, dst := attention(t, heads, length, size), make([]float32, heads*length*size)
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		run, inputBytes := bind(t, s, c, dst)
		check(t, run())
		runtime.ReadMemStats(&after)
		return int(after.TotalAlloc-before.TotalAlloc) - inputBytes
	}
	scratch(1) // parses the spec
	less, more := scratch(short), scratch(factor*short)
	t.Logf("%d bytes for %d tokens, and %d for %d", less, short, more, factor*short)
	if more > factor*less {
		t.Error("the memory grows faster than the length")
	}
	if scores := 4 * factor * short * factor * short; more > scores/8 {
		t.Errorf("that is much of the %d bytes of one head's scores", scores)
	}
}

// A recorder is a thread pool that runs its workers one after another, and credits
// each with the outputs that appeared meanwhile.
type recorder struct {
	dst  []float32       // NaN until written
	cost func(i int) int // of output i
	seen int             // the cost of all that has been credited
	work []int           // by worker
}

func (r *recorder) Threads() int   { return len(r.work) }
func (r *recorder) InWorker() bool { return false }
func (r *recorder) Async() bool    { return false }
func (r *recorder) Wait()          {}

func (r *recorder) ParallelFor(n int, fn func(i, n int)) {
	r.credit(0) // the caller's own work
	for i := range n {
		fn(i, n)
		r.credit(i)
	}
}

// stride is the distance between the outputs that are looked at: a prime, so that
// it falls evenly on any tiles.
const stride = 7

func (r *recorder) credit(worker int) {
	written := 0
	for i := 0; i < len(r.dst); i += stride {
		if !math.IsNaN(float64(r.dst[i])) {
			written += r.cost(i)
		}
	}
	r.work[worker] += written - r.seen
	r.seen = written
}

func TestBalance(t *testing.T) {
	const limit, length, size = 1.25, 2048, 64
	if testing.Short() || cpu.ISAs()[0] == cpu.Portable {
		t.Skip("the cases are large")
	}
	uniform := func(int) int { return 1 }
	matrix, image := tensor("ab", 2048, 2048), tensor("acdb", 1, 64, 56, 56)
	const conv3x3 = `{"padding_l": [1, 1], "padding_r": [1, 1]}`
	for _, test := range []struct {
		name string
		c    *cases.Case
		cost func(i int) int
	}{
		{"map", newCase(t, "eltwise", `{"alg": "gelu_erf"}`, args{"src": matrix, "dst": matrix}), uniform},
		{"transpose", newCase(t, "reorder", `{}`, args{"src": tensor("ba", 2048, 2048), "dst": matrix}), uniform},
		{"row", newCase(t, "softmax", `{"alg": "softmax", "axis": 1}`, args{"src": matrix, "dst": matrix}), uniform},
		{"matmul", newCase(t, "matmul", `{}`, args{
			"src": tensor("ab", 1024, 1024), "weights": tensor("ab", 1024, 1024), "dst": tensor("ab", 1024, 1024),
		}), uniform},
		{"wide matmul", newCase(t, "matmul", `{}`, args{
			"src": tensor("ab", 128, 768), "weights": tensor("any", 768, 3072), "dst": tensor("ab", 128, 3072),
		}), uniform},
		{"convolution", newCase(t, "convolution", conv3x3, args{"src": image, "weights": tensor("any", 64, 64, 3, 3), "dst": image}), uniform},
		{"batched convolution", newCase(t, "convolution", conv3x3, args{
			"src": tensor("acdb", 8, 128, 28, 28), "weights": tensor("any", 128, 128, 3, 3), "dst": tensor("acdb", 8, 128, 28, 28),
		}), uniform},
		// A query costs as much as the keys that it sees.
		{"attention", attention(t, 16, length, size), func(i int) int { return i/size%length + 1 }},
	} {
		for _, workers := range []int{16, 64} {
			name := fmt.Sprint(test.name, "/", workers)
			t.Run(name, func(t *testing.T) {
				r := &recorder{cost: test.cost, work: make([]int, workers)}
				r.dst = slices.Repeat([]float32{float32(math.NaN())}, test.c.Args["dst"].Dims.Product())
				s, err := cpu.NewStream(newEngine(t, 0), r)
				check(t, err)
				run, _ := bind(t, s, test.c, r.dst)
				check(t, run())
				r.credit(0)
				if slices.ContainsFunc(r.dst, func(v float32) bool { return math.IsNaN(float64(v)) }) {
					t.Fatal("some output was not written")
				}
				most := float64(slices.Max(r.work)) * float64(workers) / float64(r.seen)
				t.Logf("the busiest worker has %.2f times its share", most)
				if most > limit {
					t.Errorf("want at most %v", limit)
				}
			})
		}
	}
}
