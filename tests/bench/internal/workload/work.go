package workload

import (
	"fmt"

	"github.com/dnngen/dnngen/tests/bench/internal/results"
	"github.com/dnngen/dnngen/tests/internal/cases"
)

// Work counts a case's bytes, and the operations of a matmul or a convolution.
// Products with padding count, as is usual.
func Work(c *cases.Case) (results.Work, error) {
	w := results.Work{Peak: results.PeakF32}
	for _, b := range c.Buffers() {
		p, err := Plain(b.Tensor).Place()
		if err != nil {
			return w, fmt.Errorf("%s: %v: %w", c.Name, b.ID, err)
		}
		w.Bytes += p.Bytes
		if b.ID == Dst {
			w.Written = p.Bytes
		}
	}
	src, dst, terms := c.Args["src"], c.Args[Dst.Arg], 0
	switch {
	case c.Primitive == "matmul" && len(src.Dims) > 0:
		terms = src.Dims[len(src.Dims)-1]
	case c.Primitive == "convolution" && len(dst.Dims) > 1:
		terms = c.Args["weights"].Dims.Product() / max(dst.Dims[1], 1)
	}
	w.Operations = 2 * float64(terms) * float64(dst.Dims.Product())
	switch src.Type {
	case "u8", "s8":
		w.Peak = results.PeakInt8
	case "bf16":
		w.Peak = results.PeakBF16
	}
	return w, nil
}
