package ort

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// TestTable checks each constant of type function against the header, whose path
// is in ONNXRUNTIME_HEADER.
func TestTable(t *testing.T) {
	path := os.Getenv("ONNXRUNTIME_HEADER")
	if path == "" {
		t.Skip("ONNXRUNTIME_HEADER is not the path of onnxruntime_c_api.h")
	}
	header, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	members := tableOf(string(header))
	file, err := parser.ParseFile(token.NewFileSet(), "api.go", nil, 0)
	if err != nil {
		t.Fatal(err)
	}
	checked := 0
	for node := range ast.Preorder(file) {
		spec, ok := node.(*ast.ValueSpec)
		if !ok || spec.Type == nil {
			continue
		}
		name, got := spec.Names[0].Name, spec.Values[0].(*ast.BasicLit).Value
		if want := slices.Index(members, strings.ToLower(name)); got != strconv.Itoa(want) {
			t.Errorf("%s is at %s, and in the header at %d", name, got, want)
		}
		checked++
	}
	if checked == 0 {
		t.Error("api.go has no function")
	}
}

// tableOf returns the names of OrtApi's members, in lower case.
func tableOf(header string) (names []string) {
	header = regexp.MustCompile(`(?s)/\*.*?\*/|//[^\n]*`).ReplaceAllString(header, "")
	_, body, _ := strings.Cut(header, "\nstruct OrtApi {")
	body, _, _ = strings.Cut(body, "\n};")
	body = strings.ReplaceAll(body, "ORT_CLASS_RELEASE(", "ORT_API2_STATUS(Release")
	member := regexp.MustCompile(`(?:ORT_API2_STATUS\(|ORT_API_T\([^,]*,|ORT_API_CALL\s*\*)\s*(\w+)`)
	for _, match := range member.FindAllStringSubmatch(body, -1) {
		names = append(names, strings.ToLower(match[1]))
	}
	return names
}
