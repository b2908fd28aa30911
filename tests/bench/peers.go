package main

import (
	"fmt"
	"runtime"
	"slices"
	"unsafe"

	"github.com/dnngen/dnngen/tests/bench/internal/gopeers"
	"github.com/dnngen/dnngen/tests/bench/internal/workload"
	"github.com/dnngen/dnngen/tests/internal/cases"
)

// timeGoPeers times the f32 matmul cases beside other Go libraries. Every side
// computes the bare product, with no bias and no post-ops.
func (b *bench) timeGoPeers() error {
	defer runtime.GOMAXPROCS(runtime.GOMAXPROCS(b.threads))
	if err := b.printHeading("peer"); err != nil {
		return err
	}
	return b.eachCase(func(c *cases.Case) error {
		product, ok := productOf(c)
		if !ok {
			return nil
		}
		delete(c.Args, "bias")
		c.PostOps, c.Scales = nil, nil
		p, err := b.prepare(c)
		if err != nil {
			return err
		}
		floats := func(arg string) []float32 {
			data := p.Memory[cases.ID{Arg: arg}]
			return unsafe.Slice((*float32)(unsafe.Pointer(unsafe.SliceData(data))), len(data)/4)
		}
		product.A, product.B, product.Dst = floats("src"), floats("weights"), floats("dst")
		gomlx, err := gopeers.GoMLX(product, c.Args["weights"].Layout == cases.AnyLayout)
		if err != nil {
			return err
		}
		peers := []gopeers.Peer{gomlx}
		if !gopeers.SIMD { // which makes no difference to gonum
			peers = []gopeers.Peer{gopeers.Gonum(product), gomlx}
		}
		var contenders []contender
		for _, peer := range peers {
			if err := compare(p.Workload, p.store, peer.Store); err != nil {
				return fmt.Errorf("%s: %w", peer.Name, err)
			}
			contenders = append(contenders, contender{impl: peer.Name, run: peer.Run})
		}
		return b.contest(p.contender, contenders...)
	})
}

// productOf returns the sizes of c, if it is a product that the peers can do.
func productOf(c *cases.Case) (p gopeers.Product, ok bool) {
	src, weights, dst := c.Args["src"], workload.Plain(c.Args["weights"]), c.Args["dst"]
	rank := len(dst.Dims)
	if c.Primitive != "matmul" || rank < 2 || rank > 3 || dst.Dims.Product() == 0 {
		return p, false
	}
	transposed := weights.Layout == "ba" || weights.Layout == "acb"
	if transposed {
		weights.Layout = cases.RowMajor(len(weights.Dims))
	}
	for _, t := range []cases.Tensor{src, weights, dst} {
		if t.Type != "f32" || t.Layout != cases.RowMajor(rank) || len(t.Dims) != rank || !slices.Equal(t.Dims[:rank-2], dst.Dims[:rank-2]) {
			return p, false
		}
	}
	return gopeers.Product{
		Batch: dst.Dims[:rank-2].Product(), M: dst.Dims[rank-2], N: dst.Dims[rank-1], K: src.Dims[rank-1], Transposed: transposed,
	}, true
}
