// Package recurrent composes vanilla_rnn, lstm and gru of matmul and of the cells
// whose specs are in spec/cells, on every engine. It is handwritten, and uses only the
// public API, as a user's composition would.
//
// A layer takes its steps in chunks. One product gives the input's share of the gates
// for a whole chunk. Each step then has a product for the state's share, and a cell
// that makes the next state of the two.
//
// The gates are a batch dimension of those products, so that weights in any layout
// need only be permuted. All operands therefore have five dimensions:
//
//	weights    [layer, direction, gate, C or H, H]
//	sequences  [step,  direction, 1,    N,      C or H]
//	states     [layer, direction, 1,    N,      H]
//	gates      [step,  1,         gate, N,      H]
package recurrent
