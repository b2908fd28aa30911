package gopeers

import (
	"errors"

	"github.com/gomlx/gomlx/backends/simplego"
	"github.com/gomlx/gomlx/pkg/core/graph"
	"github.com/gomlx/gomlx/pkg/core/tensors"
)

// GoMLX prepares p for GoMLX's Go back end, with its packgemm kernels if they are
// vectorized. B is a constant of the graph if it is weights, so that GoMLX may
// pack it once.
func GoMLX(p Product, weights bool) (Peer, error) {
	name, config := "GoMLX "+version("github.com/gomlx/gomlx"), ""
	if SIMD {
		name, config = name+" simd", "packgemm"
	}
	backend, err := simplego.New(config)
	if err != nil {
		return Peer{}, err
	}
	aDims, bDims, batchAxes, bAxis := []int{p.M, p.K}, []int{p.K, p.N}, []int(nil), 0
	if p.Transposed {
		bDims, bAxis = []int{p.N, p.K}, 1
	}
	if p.Batch > 1 {
		aDims, bDims, batchAxes, bAxis = append([]int{p.Batch}, aDims...), append([]int{p.Batch}, bDims...), []int{0}, bAxis+1
	}
	b := tensors.FromFlatDataAndDimensions(p.B, bDims...)
	args := []any{tensors.FromFlatDataAndDimensions(p.A, aDims...)}
	if !weights {
		args = append(args, b)
	}
	exec, err := graph.NewExec(backend, func(inputs []*graph.Node) *graph.Node {
		if weights {
			inputs = append(inputs, graph.ConstTensor(inputs[0].Graph(), b))
		}
		return graph.DotGeneral(inputs[0], []int{len(aDims) - 1}, batchAxes, inputs[1], []int{bAxis}, batchAxes)
	})
	if err != nil {
		return Peer{}, err
	}
	run := func(store bool) error {
		outputs, err := exec.Exec(args...)
		if err != nil {
			return err
		}
		if store {
			err = tensors.ConstFlatData(outputs[0], func(flat []float32) { copy(p.Dst, flat) })
		}
		return errors.Join(err, outputs[0].FinalizeAll()) // which lets the next run reuse its memory
	}
	return Peer{Name: name, Run: func() error { return run(false) }, Store: func() error { return run(true) }}, nil
}
