// Package dnn holds what every primitive and every engine share: element types,
// descriptors, tensors, quantization, engines, streams, events and errors.
//
// A back end, such as package cpu, makes an [Engine]. A [Tensor] is a [Desc] over
// that engine's memory. Generated packages make primitives for an engine, and run
// them on one of its streams.
//
// # Aliasing
//
// Inputs may overlap each other freely. An output must share no byte with any
// other tensor of the same run, unless the primitive may run in place and the two
// have the same start, type and layout. Each run checks this before it writes,
// also between views and between tensors that wrap the same slice. Views that lie
// in each other's gaps, such as two ranges of columns of one matrix, do not overlap.
//
// Nothing detects a conflict between runs on different streams, between runs on an
// out-of-order stream, or between a queued run and the caller's own use of a
// wrapped slice. Order those with events and [Stream.Wait].
package dnn
