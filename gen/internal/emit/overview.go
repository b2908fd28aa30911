package emit

import (
	"fmt"
	"strings"

	"github.com/dnngen/dnngen/gen/internal/render"
)

// packageDoc writes the package's comment: the formula, the shapes and the types.
func (e *emitter) packageDoc(f file) {
	s := e.Spec
	doc := commentf("Package %s provides scalar functions as post-ops.", e.Package).Text(s.Doc)
	if e.Primitive != nil {
		doc = commentf("Package %s provides the %s primitive.", e.Package, s.Name).Text(s.Doc)
		doc = section(doc, "# Formula", s.Compute)
		doc = section(doc, "# Shapes", e.shapes())
		doc = section(doc, "The sizes follow from", describeSizes(s.Sizes))
		doc = section(doc, "Every problem must meet", describeRules(s.Require))
		doc = section(doc, "# Types\n\nThe element types must fit one of these lines:", describeTypes(s.Types))
		use := "[New] checks a [Config] and makes a [Primitive], which runs as often as needed with no allocation."
		if !e.Primitive.HasFormula() {
			use = "[New] checks a [Config] and makes a [Primitive]. The spec has no formula, so its kernels are handwritten."
		}
		use += " [DoWith] does it all in one call, and can allocate the result."
		if e.hasDo() {
			use += " [Do] is its short form, for the required inputs alone."
		}
		doc = doc.Text("# Use\n\n" + use)
	}
	for _, line := range doc {
		f.PackageComment(line)
	}
}

// section adds a block of code and its introduction, unless there is no code.
func section(doc render.Comment, introduction, code string) render.Comment {
	if strings.TrimSpace(code) == "" {
		return doc
	}
	return doc.Text(introduction).Code(code)
}

// shapes returns a table of the arguments.
func (e *emitter) shapes() string {
	var nameWidth, shapeWidth int
	for _, arg := range e.Primitive.Args {
		nameWidth, shapeWidth = max(nameWidth, len(arg.Name)), max(shapeWidth, len(describeShape(arg)))
	}
	var table strings.Builder
	for _, arg := range e.Primitive.Args {
		fmt.Fprintf(&table, "%-*s  %-*s  %s\n", nameWidth, arg.Name, shapeWidth, describeShape(arg), describeRole(arg))
	}
	return table.String()
}
