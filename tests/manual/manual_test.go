package manual

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/dnngen/dnngen/tests/internal/markdown"
)

const checkout = "../.."

func read(t *testing.T, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(checkout, name))
	must(t, err)
	return string(data)
}

// files returns the paths in the checkout that match a regular expression.
func files(t *testing.T, pattern string) (names []string) {
	t.Helper()
	re := regexp.MustCompile(pattern)
	for _, name := range markdown.Files(t, checkout) {
		if re.MatchString(name) {
			names = append(names, name)
		}
	}
	if names == nil {
		t.Fatalf("no file matches %s", pattern)
	}
	return names
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
