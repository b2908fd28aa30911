package standard

import (
	_ "unsafe" // for go:linkname

	"github.com/dnngen/dnngen/runtime/kernel"
)

//go:linkname gruDefinition github.com/dnngen/dnngen/generated/gru.definition
var gruDefinition *kernel.Definition

//go:linkname lstmDefinition github.com/dnngen/dnngen/generated/lstm.definition
var lstmDefinition *kernel.Definition

//go:linkname vanillarnnDefinition github.com/dnngen/dnngen/generated/vanillarnn.definition
var vanillarnnDefinition *kernel.Definition

// Composed returns the definitions that have no formula, and so nothing for the
// interpreter to check. Definitions has their cells in their place.
func Composed() map[string]*kernel.Definition {
	return map[string]*kernel.Definition{"gru": gruDefinition, "lstm": lstmDefinition, "vanillarnn": vanillarnnDefinition}
}
