// Package pair has the outline of a generated package with two required outputs.
package pair

import _ "github.com/dnngen/dnngen/runtime/kernel"

const declaration = `{"version": 1, "name": "pair", "args": [
	{"name": "src"},
	{"name": "first", "role": "out"},
	{"name": "second", "role": "out"}
]}`

type (
	Config struct{ Src, First, Second int }
	Args   struct{ Src, First, Second *int }
)

func DoWith(Config, Args) {}
