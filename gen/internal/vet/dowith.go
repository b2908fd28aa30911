package vet

import (
	"go/ast"
	"go/types"
	"maps"
	"slices"
	"strings"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
)

// completes names the types of which a package, or one that it imports, may hand a
// value from elsewhere to DoWith.
type completes struct{ Types []string }

func (*completes) AFact() {}

func (c *completes) String() string { return "completes " + strings.Join(c.Types, ", ") }

// completedTypes returns and records the types that the package completes.
func completedTypes(pass *analysis.Pass, root inspector.Cursor) map[string]bool {
	found := map[string]bool{}
	for _, imported := range pass.Pkg.Imports() {
		var c completes
		pass.ImportPackageFact(imported, &c)
		for _, name := range c.Types {
			found[name] = true
		}
	}
	for at := range root.Preorder((*ast.Ident)(nil)) {
		fn, ok := pass.TypesInfo.Uses[at.Node().(*ast.Ident)].(*types.Func)
		if !ok || fn.Name() != "DoWith" || fn.Signature().Recv() != nil {
			continue
		}
		args, params := argumentsOf(at), fn.Signature().Params()
		for i := range params.Len() {
			t, ok := params.At(i).Type().(*types.Named)
			if !ok || !pass.ImportObjectFact(t.Obj(), new(required)) {
				continue
			}
			if len(args) != params.Len() || !isLiteral(args[i]) {
				found[t.String()] = true
			}
		}
	}
	if len(found) > 0 {
		pass.ExportPackageFact(&completes{slices.Sorted(maps.Keys(found))})
	}
	return found
}

// argumentsOf returns the arguments with which a function's name is called, if it is.
func argumentsOf(name inspector.Cursor) []ast.Expr {
	if kind, _ := name.ParentEdge(); kind == edge.SelectorExpr_Sel {
		name = name.Parent()
	}
	if kind, _ := name.ParentEdge(); kind == edge.CallExpr_Fun {
		return name.Parent().Node().(*ast.CallExpr).Args
	}
	return nil
}

func isLiteral(e ast.Expr) bool {
	_, ok := ast.Unparen(e).(*ast.CompositeLit)
	return ok
}
