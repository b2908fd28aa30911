// Package recurrent checks vanilla_rnn, lstm and gru against plain loops in float64,
// on seeded problems with every kind of layout, type and dynamic size. The tests run
// on the CPU, or on the engine that DNNGEN_ENGINE names.
package recurrent
