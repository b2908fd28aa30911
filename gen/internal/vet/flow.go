package vet

import (
	"go/ast"
	"go/token"
	"go/types"
	"strings"

	"golang.org/x/tools/go/ast/edge"
	"golang.org/x/tools/go/ast/inspector"
	"golang.org/x/tools/go/types/typeutil"
)

// flow follows values through a package, with no regard to the order of statements.
type flow struct {
	info *types.Info
	uses map[types.Object][]inspector.Cursor
	// set holds the fields that anything in the package may set after a literal.
	set map[types.Object]bool
	// completed holds the types of which a value that escapes may reach DoWith.
	completed map[string]bool
}

func newFlow(info *types.Info, root inspector.Cursor, completed map[string]bool) *flow {
	f := &flow{info: info, completed: completed, uses: map[types.Object][]inspector.Cursor{}, set: map[types.Object]bool{}}
	for at := range root.Preorder((*ast.Ident)(nil)) {
		object := info.Uses[at.Node().(*ast.Ident)]
		f.uses[object] = append(f.uses[object], at)
		if kind, _ := at.ParentEdge(); kind == edge.SelectorExpr_Sel && written(at.Parent()) {
			f.set[object] = true
		}
	}
	return f
}

// written reports whether an expression is assigned to, or has its address taken.
func written(at inspector.Cursor) bool {
	switch kind, _ := at.ParentEdge(); kind {
	case edge.AssignStmt_Lhs, edge.RangeStmt_Key, edge.RangeStmt_Value:
		return true
	case edge.UnaryExpr_X:
		return at.Parent().Node().(*ast.UnaryExpr).Op == token.AND
	case edge.ParenExpr_X:
		return written(at.Parent())
	}
	return false
}

// fate is what happens to a literal.
type fate struct {
	// consumed says that it reaches New, Run or Submit, and escapes that it goes
	// where it cannot be followed.
	consumed, escapes bool
	// completed says that it reaches DoWith, which fills in what it can.
	completed bool
	// set holds the fields that are set through the variables that hold it.
	set map[types.Object]bool
}

// follow returns the fate of a literal of the generated package pkg.
func (f *flow) follow(literal inspector.Cursor, pkg *types.Package) fate {
	result := fate{set: map[types.Object]bool{}}
	seen := map[types.Object]bool{}
	for pending := []inspector.Cursor{literal}; len(pending) > 0; pending = pending[1:] {
		at := pending[0]
		kind, i := at.ParentEdge()
		switch parent := at.Parent(); kind {
		case edge.ParenExpr_X, edge.StarExpr_X:
			pending = append(pending, parent)
		case edge.UnaryExpr_X:
			result.escapes, pending = true, append(pending, parent)
		case edge.SelectorExpr_X:
			if written(parent) {
				result.set[f.info.Uses[parent.Node().(*ast.SelectorExpr).Sel]] = true
			}
		case edge.CallExpr_Args:
			callee := typeutil.StaticCallee(f.info, parent.Node().(*ast.CallExpr))
			if callee == nil || callee.Pkg() != pkg {
				result.escapes = true
			} else if callee.Name() == "DoWith" {
				result.completed = true
			} else if !strings.HasSuffix(callee.Name(), "Dims") {
				result.consumed = true
			}
		case edge.AssignStmt_Lhs:
			// The variable may hold another value by the time it is used.
			if at != literal && len(literal.Node().(*ast.CompositeLit).Elts) == 0 {
				return fate{}
			}
		default:
			v := f.localVariable(parent.Node(), kind, i)
			if v == nil {
				result.escapes = true
			} else if !seen[v] {
				seen[v], pending = true, append(pending, f.uses[v]...)
			}
		}
	}
	return result
}

// localVariable returns the local variable, if any, that receives value i of a statement.
func (f *flow) localVariable(statement ast.Node, kind edge.Kind, i int) types.Object {
	var name *ast.Ident
	switch kind {
	case edge.AssignStmt_Rhs:
		name, _ = statement.(*ast.AssignStmt).Lhs[i].(*ast.Ident)
	case edge.ValueSpec_Values:
		name = statement.(*ast.ValueSpec).Names[i]
	}
	if name == nil {
		return nil
	}
	if v, ok := f.info.ObjectOf(name).(*types.Var); ok && (v.Kind() == types.LocalVar || v.Kind() == types.ParamVar) {
		return v
	}
	return nil
}
