// Package gradients checks each backward primitive against finite differences of its
// forward one, on seeded random problems.
//
// It needs no list. The spec F_backward, or F_backward_SUFFIX, belongs to the spec F, and
// has the same attributes. Its argument diff_X is the gradient of F's argument X, and
// its others are F's own. A backward spec that does not follow this fails the test.
//
// DNNGEN_ENGINE chooses the engine whose kernels are checked, and -rounds and -seed
// choose the problems.
package gradients
