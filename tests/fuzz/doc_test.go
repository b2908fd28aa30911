// Package fuzz feeds the public API descriptors, views, configurations and arguments
// that are wrong or extreme. It must answer with an error of a known kind, or work:
// with no panic, no access outside a tensor, no huge allocation and no endless loop.
//
// "go test" runs the seeds. The engine is the CPU's, unless DNNGEN_ENGINE names
// another. To look for more:
//
//	go test ./tests/fuzz -run '^$' -fuzz FuzzConfig -fuzztime 5m
//	go test ./tests/fuzz -more 100
package fuzz
