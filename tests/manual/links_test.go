package manual

import (
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dnngen/dnngen/tests/internal/markdown"
)

func exists(name string) bool {
	_, err := os.Stat(path.Join(checkout, name))
	return err == nil
}

func TestLinks(t *testing.T) {
	pages := markdown.Pages(t, checkout)
	anchors, linked := map[string][]string{}, map[string]bool{"README.md": true}
	for _, page := range pages {
		anchors[page.Path] = page.Anchors
	}
	for _, page := range pages {
		for _, link := range page.Links {
			if strings.Contains(link.Text, "://") {
				continue
			}
			target, anchor, _ := strings.Cut(link.Text, "#")
			if target == "" {
				target = page.Path
			} else {
				target = path.Join(path.Dir(page.Path), target)
				linked[target], linked[target+"/README.md"] = true, true
			}
			if !exists(target) || anchor != "" && !slices.Contains(anchors[target], anchor) {
				t.Errorf("%s: the link to %s is broken", link.Place, link.Text)
			}
		}
	}
	for _, page := range pages {
		if !linked[page.Path] {
			t.Errorf("no page links to %s", page.Path)
		}
	}
}

var (
	repositoryPath = regexp.MustCompile(`^(\.ci|backends|cmd|docs|examples|gen|generated|internal|runtime|spec|templates|tests)/[a-z0-9_./-]*$`)
	qualifiedName  = regexp.MustCompile(`\b([a-z]+)\.([A-Z]\w*)`)
)

// TestNames checks the paths in inline code, and the names such as dnn.Wrap.
func TestNames(t *testing.T) {
	declared := declarations(t)
	for _, page := range markdown.Pages(t, checkout) {
		for _, span := range page.Spans {
			if repositoryPath.MatchString(span.Text) && !exists(strings.TrimSuffix(span.Text, "...")) {
				t.Errorf("%s: there is no %s", span.Place, span.Text)
			}
			for _, m := range qualifiedName.FindAllStringSubmatch(span.Text, -1) {
				if names, ours := declared[m[1]]; ours && !names[m[2]] {
					t.Errorf("%s: there is no %s", span.Place, m[0])
				}
			}
		}
	}
}

// declarations returns the top-level names of our packages, by package name.
func declarations(t *testing.T) map[string]map[string]bool {
	declared := map[string]map[string]bool{}
	for _, name := range files(t, `^(runtime|backends|gen|generated|internal)/.*\.go$`) {
		if strings.HasSuffix(name, "_test.go") || strings.Contains(name, "/testdata/") {
			continue
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, read(t, name), parser.SkipObjectResolution)
		must(t, err)
		if declared[file.Name.Name] == nil {
			declared[file.Name.Name] = map[string]bool{}
		}
		names := declared[file.Name.Name]
		ast.Inspect(file, func(node ast.Node) bool {
			switch node := node.(type) {
			case *ast.File, *ast.GenDecl:
				return true
			case *ast.FuncDecl:
				names[node.Name.Name] = names[node.Name.Name] || node.Recv == nil
			case *ast.TypeSpec:
				names[node.Name.Name] = true
			case *ast.ValueSpec:
				for _, name := range node.Names {
					names[name.Name] = true
				}
			}
			return false
		})
	}
	return declared
}
