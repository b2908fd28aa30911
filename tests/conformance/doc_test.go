// Package conformance runs cases with known answers through the generated
// packages' public API:
//
//	DNNGEN_CASES=DIR [DNNGEN_ENGINE=NAME] go test ./tests/conformance -run '^TestCases$' -count=1 -v
//
// TestCases runs every *.jsonl in the absolute path DIR, with the buffers in the
// .safetensors file of the same name. Each case is a subtest, so
// -run '^TestCases$/^matmul$' selects a primitive. Without DNNGEN_CASES it runs
// a few small cases of its own. It prints the engine that really ran, and then
// how many cases passed and failed.
//
// TestShared and TestEdgeCases do the same for the data in ../shared.
package conformance
