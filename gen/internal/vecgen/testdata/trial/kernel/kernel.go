// Package kernel has the names that generated code imports.
package kernel

import "trial/vector"

type (
	Call    = vector.Call
	Routine = vector.Code
)

const Accumulate = vector.Accumulate
