// Package templates holds the generator's text templates: the scaffold of a new
// spec, the tests of a generated package, and the reference pages.
package templates

import "embed"

// FS holds the templates. Their names and their data are the generator's own, and
// may change in any release.
//
//go:embed *.tmpl
var FS embed.FS
