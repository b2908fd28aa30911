package cl

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

// header returns the text of Khronos's headers, without comments.
func header(t *testing.T) string {
	var text []byte
	for _, name := range []string{"cl.h", "cl_ext.h"} {
		data, err := os.ReadFile(filepath.Join("/usr/include/CL", name))
		if err != nil && os.Getenv("DNNGEN_ENGINE") == "opencl" && os.Getenv("CI") == "true" {
			t.Fatal(err)
		} else if err != nil {
			t.Skip(err)
		}
		text = append(text, data...)
	}
	return regexp.MustCompile(`(?s)/\*.*?\*/`).ReplaceAllString(string(text), "")
}

// inspect visits the syntax of the package.
func inspect(t *testing.T, visit func(ast.Node)) {
	names, _ := filepath.Glob("*.go")
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			t.Fatal(err)
		}
		for node := range ast.Preorder(file) {
			visit(node)
		}
	}
}

func TestConstantsEqualTheHeaders(t *testing.T) {
	macros := map[string]string{}
	for _, m := range regexp.MustCompile(`(?m)^#define\s+(CL_\w+)[ \t]+(.*\S)`).FindAllStringSubmatch(header(t), -1) {
		macros[m[1]] = m[2]
	}
	checked := 0
	check := func(name, value string) {
		want := macros[name]
		if alias, ok := macros[want]; ok {
			want = alias
		}
		if equal, err := types.Eval(token.NewFileSet(), nil, 0, value+" == "+want); err != nil || equal.Value.String() != "true" {
			t.Errorf("%s is %s, but the header has %q", name, value, want)
		}
		checked++
	}
	for status, name := range statusNames {
		check(name, strconv.Itoa(int(status)))
	}
	inspect(t, func(node ast.Node) {
		if spec, ok := node.(*ast.ValueSpec); ok && strings.HasPrefix(spec.Comment.Text(), "CL_") {
			check(strings.TrimSpace(spec.Comment.Text()), types.ExprString(spec.Values[0]))
		}
	})
	if checked <= len(statusNames) {
		t.Error("found no constant")
	}
}

// Each call must pass as many arguments as its prototype takes, with addresses
// where that has pointers and only there, and take the status from the right place.
func TestCallsFitTheHeaders(t *testing.T) {
	text, callback := header(t), regexp.MustCompile(`(?s)\(CL_CALLBACK.*?\)\s*\(.*?\)`)
	called := map[string]bool{}
	inspect(t, func(node ast.Node) {
		call, ok := node.(*ast.CallExpr)
		if !ok {
			return
		}
		variable, method, _ := strings.Cut(types.ExprString(call.Fun), ".")
		if method != "do" && method != "create" {
			return
		}
		name := "cl" + strings.ToUpper(variable[:1]) + variable[1:]
		called[name] = true
		m := regexp.MustCompile(`(?s)(\w+) CL_API_CALL\s+` + name + `\((.*?)\)\s*CL_\w+_SUFFIX__VERSION_1_[012]`).FindStringSubmatch(text)
		if m == nil {
			t.Errorf("OpenCL 1.2 has no %s", name)
			return
		}
		if call.Ellipsis.IsValid() { // the arguments are appended to a Call's
			call = &ast.CallExpr{Fun: call.Fun, Args: call.Args[0].(*ast.CallExpr).Args[1:]}
		}
		params := strings.Split(callback.ReplaceAllString(m[2], "*"), ",")
		creates := strings.HasSuffix(params[len(params)-1], "errcode_ret")
		if creates {
			params = params[:len(params)-1]
		}
		if creates != (method == "create") || creates == (m[1] == "cl_int") || len(params) != len(call.Args) {
			t.Errorf("%s does not fit %s", types.ExprString(call), m[0])
			return
		}
		for i, param := range params {
			arg := types.ExprString(call.Args[i])
			address := strings.Contains(arg, "unsafe.Pointer") || arg == "uintptr(o.list())" || arg == "uintptr(value)"
			if arg != "0" && address != strings.Contains(param, "*") {
				t.Errorf("%s passes %s for %s", name, arg, strings.Join(strings.Fields(param), " "))
			}
		}
	})
	for _, f := range functions {
		if !called[f.name] {
			t.Errorf("found no call of %s", f.name)
		}
	}
}
