// Package standard gives tests the definitions of the generated packages.
package standard

import (
	_ "unsafe" // for go:linkname

	_ "github.com/dnngen/dnngen/generated/batchnorm"
	_ "github.com/dnngen/dnngen/generated/binary"
	_ "github.com/dnngen/dnngen/generated/concat"
	_ "github.com/dnngen/dnngen/generated/convolution"
	_ "github.com/dnngen/dnngen/generated/convolutionbackwarddata"
	_ "github.com/dnngen/dnngen/generated/convolutionbackwardweights"
	_ "github.com/dnngen/dnngen/generated/deconvolution"
	_ "github.com/dnngen/dnngen/generated/eltwise"
	_ "github.com/dnngen/dnngen/generated/eltwisebackward"
	_ "github.com/dnngen/dnngen/generated/gather"
	_ "github.com/dnngen/dnngen/generated/groupnorm"
	_ "github.com/dnngen/dnngen/generated/gru"
	_ "github.com/dnngen/dnngen/generated/innerproduct"
	_ "github.com/dnngen/dnngen/generated/innerproductbackwarddata"
	_ "github.com/dnngen/dnngen/generated/innerproductbackwardweights"
	_ "github.com/dnngen/dnngen/generated/layernorm"
	_ "github.com/dnngen/dnngen/generated/layernormbackward"
	_ "github.com/dnngen/dnngen/generated/lrn"
	_ "github.com/dnngen/dnngen/generated/lstm"
	_ "github.com/dnngen/dnngen/generated/matmul"
	_ "github.com/dnngen/dnngen/generated/pooling"
	_ "github.com/dnngen/dnngen/generated/poolingbackward"
	_ "github.com/dnngen/dnngen/generated/prelu"
	_ "github.com/dnngen/dnngen/generated/reduction"
	_ "github.com/dnngen/dnngen/generated/reorder"
	_ "github.com/dnngen/dnngen/generated/resampling"
	_ "github.com/dnngen/dnngen/generated/rmsnorm"
	_ "github.com/dnngen/dnngen/generated/rope"
	_ "github.com/dnngen/dnngen/generated/sdpa"
	_ "github.com/dnngen/dnngen/generated/shuffle"
	_ "github.com/dnngen/dnngen/generated/softmax"
	_ "github.com/dnngen/dnngen/generated/softmaxbackward"
	_ "github.com/dnngen/dnngen/generated/sum"
	_ "github.com/dnngen/dnngen/generated/vanillarnn"
	"github.com/dnngen/dnngen/runtime/kernel"
)

// A generated package keeps its definition, with the compiled routines, to itself.

//go:linkname batchnormDefinition github.com/dnngen/dnngen/generated/batchnorm.definition
var batchnormDefinition *kernel.Definition

//go:linkname binaryDefinition github.com/dnngen/dnngen/generated/binary.definition
var binaryDefinition *kernel.Definition

//go:linkname concatDefinition github.com/dnngen/dnngen/generated/concat.definition
var concatDefinition *kernel.Definition

//go:linkname convolutionDefinition github.com/dnngen/dnngen/generated/convolution.definition
var convolutionDefinition *kernel.Definition

//go:linkname convolutionbackwarddataDefinition github.com/dnngen/dnngen/generated/convolutionbackwarddata.definition
var convolutionbackwarddataDefinition *kernel.Definition

//go:linkname convolutionbackwardweightsDefinition github.com/dnngen/dnngen/generated/convolutionbackwardweights.definition
var convolutionbackwardweightsDefinition *kernel.Definition

//go:linkname deconvolutionDefinition github.com/dnngen/dnngen/generated/deconvolution.definition
var deconvolutionDefinition *kernel.Definition

//go:linkname eltwiseDefinition github.com/dnngen/dnngen/generated/eltwise.definition
var eltwiseDefinition *kernel.Definition

//go:linkname eltwisebackwardDefinition github.com/dnngen/dnngen/generated/eltwisebackward.definition
var eltwisebackwardDefinition *kernel.Definition

//go:linkname gatherDefinition github.com/dnngen/dnngen/generated/gather.definition
var gatherDefinition *kernel.Definition

//go:linkname groupnormDefinition github.com/dnngen/dnngen/generated/groupnorm.definition
var groupnormDefinition *kernel.Definition

//go:linkname innerproductDefinition github.com/dnngen/dnngen/generated/innerproduct.definition
var innerproductDefinition *kernel.Definition

//go:linkname innerproductbackwarddataDefinition github.com/dnngen/dnngen/generated/innerproductbackwarddata.definition
var innerproductbackwarddataDefinition *kernel.Definition

//go:linkname innerproductbackwardweightsDefinition github.com/dnngen/dnngen/generated/innerproductbackwardweights.definition
var innerproductbackwardweightsDefinition *kernel.Definition

//go:linkname layernormDefinition github.com/dnngen/dnngen/generated/layernorm.definition
var layernormDefinition *kernel.Definition

//go:linkname layernormbackwardDefinition github.com/dnngen/dnngen/generated/layernormbackward.definition
var layernormbackwardDefinition *kernel.Definition

//go:linkname lrnDefinition github.com/dnngen/dnngen/generated/lrn.definition
var lrnDefinition *kernel.Definition

//go:linkname matmulDefinition github.com/dnngen/dnngen/generated/matmul.definition
var matmulDefinition *kernel.Definition

//go:linkname poolingDefinition github.com/dnngen/dnngen/generated/pooling.definition
var poolingDefinition *kernel.Definition

//go:linkname poolingbackwardDefinition github.com/dnngen/dnngen/generated/poolingbackward.definition
var poolingbackwardDefinition *kernel.Definition

//go:linkname preluDefinition github.com/dnngen/dnngen/generated/prelu.definition
var preluDefinition *kernel.Definition

//go:linkname reductionDefinition github.com/dnngen/dnngen/generated/reduction.definition
var reductionDefinition *kernel.Definition

//go:linkname reorderDefinition github.com/dnngen/dnngen/generated/reorder.definition
var reorderDefinition *kernel.Definition

//go:linkname resamplingDefinition github.com/dnngen/dnngen/generated/resampling.definition
var resamplingDefinition *kernel.Definition

//go:linkname rmsnormDefinition github.com/dnngen/dnngen/generated/rmsnorm.definition
var rmsnormDefinition *kernel.Definition

//go:linkname ropeDefinition github.com/dnngen/dnngen/generated/rope.definition
var ropeDefinition *kernel.Definition

//go:linkname sdpaDefinition github.com/dnngen/dnngen/generated/sdpa.definition
var sdpaDefinition *kernel.Definition

//go:linkname shuffleDefinition github.com/dnngen/dnngen/generated/shuffle.definition
var shuffleDefinition *kernel.Definition

//go:linkname softmaxDefinition github.com/dnngen/dnngen/generated/softmax.definition
var softmaxDefinition *kernel.Definition

//go:linkname softmaxbackwardDefinition github.com/dnngen/dnngen/generated/softmaxbackward.definition
var softmaxbackwardDefinition *kernel.Definition

//go:linkname sumDefinition github.com/dnngen/dnngen/generated/sum.definition
var sumDefinition *kernel.Definition

//go:linkname directionsumDefinition github.com/dnngen/dnngen/generated/internal/directionsum.definition
var directionsumDefinition *kernel.Definition

//go:linkname grucellDefinition github.com/dnngen/dnngen/generated/internal/grucell.definition
var grucellDefinition *kernel.Definition

//go:linkname gruresetDefinition github.com/dnngen/dnngen/generated/internal/grureset.definition
var gruresetDefinition *kernel.Definition

//go:linkname lstmcellDefinition github.com/dnngen/dnngen/generated/internal/lstmcell.definition
var lstmcellDefinition *kernel.Definition

//go:linkname vanillacellDefinition github.com/dnngen/dnngen/generated/internal/vanillacell.definition
var vanillacellDefinition *kernel.Definition

// Definitions returns the definitions of the primitives with a formula, by package.
func Definitions() map[string]*kernel.Definition {
	return map[string]*kernel.Definition{
		"batchnorm":                   batchnormDefinition,
		"binary":                      binaryDefinition,
		"concat":                      concatDefinition,
		"convolution":                 convolutionDefinition,
		"convolutionbackwarddata":     convolutionbackwarddataDefinition,
		"convolutionbackwardweights":  convolutionbackwardweightsDefinition,
		"deconvolution":               deconvolutionDefinition,
		"eltwise":                     eltwiseDefinition,
		"eltwisebackward":             eltwisebackwardDefinition,
		"gather":                      gatherDefinition,
		"groupnorm":                   groupnormDefinition,
		"innerproduct":                innerproductDefinition,
		"innerproductbackwarddata":    innerproductbackwarddataDefinition,
		"innerproductbackwardweights": innerproductbackwardweightsDefinition,
		"layernorm":                   layernormDefinition,
		"layernormbackward":           layernormbackwardDefinition,
		"lrn":                         lrnDefinition,
		"matmul":                      matmulDefinition,
		"pooling":                     poolingDefinition,
		"poolingbackward":             poolingbackwardDefinition,
		"prelu":                       preluDefinition,
		"reduction":                   reductionDefinition,
		"reorder":                     reorderDefinition,
		"resampling":                  resamplingDefinition,
		"rmsnorm":                     rmsnormDefinition,
		"rope":                        ropeDefinition,
		"sdpa":                        sdpaDefinition,
		"shuffle":                     shuffleDefinition,
		"softmax":                     softmaxDefinition,
		"softmaxbackward":             softmaxbackwardDefinition,
		"sum":                         sumDefinition,

		"directionsum": directionsumDefinition,
		"grucell":      grucellDefinition,
		"grureset":     gruresetDefinition,
		"lstmcell":     lstmcellDefinition,
		"vanillacell":  vanillacellDefinition,
	}
}
