// Package streams holds every engine to the same rules for streams, events and
// tensors, and runs the edge cases that no file of cases can hold.
//
//	go test ./tests/streams                         every engine that the machine has
//	DNNGEN_ENGINE=opencl go test ./tests/streams    that one, which must be there
//
// The test that allocates a table of over 2 GiB runs only in the second form.
//
// TestSoak looks for leaks in about a second. With -soak 10m it takes that long on
// each engine, and -v prints its readings.
package streams
