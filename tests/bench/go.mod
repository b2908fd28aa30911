module github.com/dnngen/dnngen/tests/bench

go 1.26.0

require (
	github.com/dnngen/dnngen v0.0.0
	github.com/ebitengine/purego v0.11.3
)

require golang.org/x/sys v0.50.0

replace github.com/dnngen/dnngen => ../..
