package recurrent

import (
	"github.com/dnngen/dnngen/generated/internal/grucell"
	"github.com/dnngen/dnngen/generated/internal/lstmcell"
	"github.com/dnngen/dnngen/generated/internal/vanillacell"
	"github.com/dnngen/dnngen/runtime/dnn"
)

// Cell is what sets one kind of network apart from the others.
type Cell struct {
	gates int
	// remembers says that a layer has a memory, c, beside its state.
	remembers bool
	// resets says that the last gate's product takes the state after the reset gate.
	resets bool
	// extraBias says that the bias has one more gate, which is the cell's to add.
	extraBias bool
	create    func(*dnn.Engine, operands[dnn.Desc]) (cellFunc, error)
}

// operands are the tensors of one step, or their descriptors.
type operands[X any] struct {
	// input and recurrent are the input's and the state's shares of the gates.
	input, recurrent X
	state, next      X
	// memory is updated in place.
	memory, bias X
}

// cellFunc writes the next state.
type cellFunc func(*dnn.Stream, operands[dnn.AnyTensor]) error

// Vanilla returns the cell of vanilla_rnn.
func Vanilla(activation dnn.Eltwise) Cell {
	return Cell{gates: 1, create: func(eng *dnn.Engine, d operands[dnn.Desc]) (cellFunc, error) {
		postOps := vanillacell.PostOps{}.Eltwise(activation)
		p, err := vanillacell.New(eng, vanillacell.Config{Input: d.input, Recurrent: d.recurrent, Dst: d.next, PostOps: postOps})
		return func(s *dnn.Stream, x operands[dnn.AnyTensor]) error {
			return p.Run(s, vanillacell.Args{Input: x.input, Recurrent: x.recurrent, Dst: x.next})
		}, err
	}}
}

// LSTM returns the cell of lstm.
func LSTM() Cell {
	return Cell{gates: 4, remembers: true, create: func(eng *dnn.Engine, d operands[dnn.Desc]) (cellFunc, error) {
		p, err := lstmcell.New(eng, lstmcell.Config{Input: d.input, Recurrent: d.recurrent, Memory: d.memory, DstMemory: d.memory, Dst: d.next})
		return func(s *dnn.Stream, x operands[dnn.AnyTensor]) error {
			return p.Run(s, lstmcell.Args{Input: x.input, Recurrent: x.recurrent, Memory: x.memory, DstMemory: x.memory, Dst: x.next})
		}, err
	}}
}

// GRU returns the cell of gru.
func GRU(linearBeforeReset bool) Cell {
	create := func(eng *dnn.Engine, d operands[dnn.Desc]) (cellFunc, error) {
		p, err := grucell.New(eng, grucell.Config{Input: d.input, Recurrent: d.recurrent, State: d.state, Bias: d.bias, Dst: d.next})
		return func(s *dnn.Stream, x operands[dnn.AnyTensor]) error {
			return p.Run(s, grucell.Args{Input: x.input, Recurrent: x.recurrent, State: x.state, Bias: x.bias, Dst: x.next})
		}, err
	}
	return Cell{gates: 3, resets: !linearBeforeReset, extraBias: linearBeforeReset, create: create}
}
