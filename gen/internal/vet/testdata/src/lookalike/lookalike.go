// Package lookalike is not generated.
package lookalike

const declaration = `{"version": 1, "args": [{"name": "src"}]}`

type Args struct{ Src, Dst int }
