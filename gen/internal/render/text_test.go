package render

import (
	"strings"
	"testing"
)

func TestIndentedParagraphsKeepTheirLines(t *testing.T) {
	const text = "  One\n  line:\n\n      a[g] = 1\n      h    = 2\n\n  And\n    another.\n"
	for got, want := range map[string]string{
		markdownText(text):                       "One line:\n\n```text\na[g] = 1\nh    = 2\n```\n\nAnd another.",
		strings.Join(Comment{}.Text(text), "\n"): "// One line:\n//\n//\ta[g] = 1\n//\th    = 2\n//\n// And another.",
	} {
		if got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
