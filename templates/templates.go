// Package templates embeds the generator's text templates: the scaffold of a new
// spec, the tests of a generated package, and the reference pages. It has no API.
package templates

import (
	"embed"

	"github.com/dnngen/dnngen/internal/embedded"
)

//go:embed *.tmpl
var files embed.FS

func init() { embedded.Templates = files }
