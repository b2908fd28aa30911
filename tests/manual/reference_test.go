package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/dnngen/dnngen/tests/internal/markdown"
)

var (
	referenceCode = regexp.MustCompile(`(?s)^p, err := (\w+)\.New\(eng, (.*)\)\nif err .*\.Args\{(.*)\}\)\n$`)
	numbers       = strings.NewReplacer("[", "", "]", "", "-inf", "math.Inf(-1)", "inf", "math.Inf(1)", "nan", "math.NaN()")
)

// TestReference makes one test of the examples on the generated pages, with the inputs
// and outputs that they show, and runs it.
func TestReference(t *testing.T) {
	if !*runCommands {
		t.Skip("needs the flag -commands")
	}
	var imports, tests strings.Builder
	for _, page := range markdown.Pages(t, checkout) {
		i := slices.IndexFunc(page.Blocks, func(b markdown.Block) bool { return b.Language == "go" })
		if !page.Generated || i < 0 {
			continue
		}
		code, data := page.Blocks[i], page.Blocks[i+1:]
		m := referenceCode.FindStringSubmatch(code.Text)
		if m == nil || len(data) == 0 {
			t.Fatalf("%s: this example has an unknown form", code.Place)
		}
		inputs, outputs := values(data[:len(data)-1]), values(data[len(data)-1:])
		var before, after string
		for arg := range strings.SplitSeq(m[3], ", ") {
			field, variable, _ := strings.Cut(arg, ": ")
			maker := "kerneltest.Tensor"
			if regexp.MustCompile(`\t` + field + `: +\[\]dnn\.Desc`).MatchString(m[2]) {
				maker = "list"
			}
			before += fmt.Sprintf("%s := as(%s.Args{}.%s, %s(t, eng, cfg.%[3]s, %[5]s))\n", variable, m[1], field, maker, inputs[variable])
			if want, ok := outputs[variable]; ok {
				after += fmt.Sprintf("kerneltest.Expect(t, s, %s, %s)\n", variable, want)
			}
		}
		if after == "" {
			t.Fatalf("%s: this example shows no output", code.Place)
		}
		fmt.Fprintf(&imports, "import \"github.com/dnngen/dnngen/generated/%s\"\n", m[1])
		fmt.Fprintf(&tests, "func Test_%s(t *testing.T) { run(t, func(t *testing.T, eng *dnn.Engine, s *dnn.Stream) error {\ncfg := %s\n%s%s%sreturn err\n}) }\n",
			m[1], m[2], before, code.Text, after)
	}

	head, helpers, _ := strings.Cut(read(t, "tests/manual/testdata/reference.go"), "// The pages' imports go here.")
	file := filepath.Join(t.TempDir(), "reference_test.go")
	must(t, os.WriteFile(file, []byte(head+imports.String()+helpers+tests.String()), 0o666))
	out, err := exec.CommandContext(t.Context(), "go", "test", "-v", file).CombinedOutput()
	if err != nil || !strings.Contains(string(out), "--- PASS: Test_matmul") {
		t.Errorf("%v\n%s", err, out)
	}
}

// values reads lines such as "src = [[1, 2], [3, inf]]" as lists of Go's numbers.
func values(blocks []markdown.Block) map[string]string {
	all := map[string]string{}
	for _, b := range blocks {
		for _, line := range lines(b.Text) {
			name, array, _ := strings.Cut(line, " = ")
			all[name] = numbers.Replace(array)
		}
	}
	return all
}
