// Package edges holds the generated packages, on each instruction set of the CPU
// engine, to answers that follow from arithmetic: infinities and NaNs, saturation,
// empty sums, and memory that is misaligned, huge or next to an unmapped page. It
// needs no data files. Package streams has the edge cases of overlap, caching and
// concurrency.
package edges
