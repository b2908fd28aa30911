package downstream

import (
	"cmp"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"testing"
)

var block = regexp.MustCompile("(?ms)^```(\\w+)(?: title=\"(.+?)\")?\n(.*?)^```$")

// TestTutorial follows the tutorial in an empty folder. A block with a title is that
// file, or as a diff a change to it. A console block holds commands after "$ " and
// their output, and shows a failure by "echo $?".
func TestTutorial(t *testing.T) {
	if _, err := exec.LookPath("sh"); err != nil {
		t.Skip(err)
	}
	t.Parallel()
	page, err := os.ReadFile(checkout + "/docs/tutorial.md")
	must(t, err)
	dir, env, commands := t.TempDir(), environment(t), 0
	for _, match := range block.FindAllStringSubmatch(string(page), -1) {
		language, path, text := match[1], filepath.Join(dir, match[2]), match[3]
		switch {
		case language == "console":
			commands += runSession(t, dir, env, text)
		case language == "diff":
			old, err := os.ReadFile(path)
			must(t, err)
			removed, added, _ := strings.Cut(text[1:], "\n+")
			must(t, os.WriteFile(path, []byte(strings.Replace(string(old), removed+"\n", added, 1)), 0o666))
		case match[2] != "":
			must(t, os.WriteFile(path, []byte(text), 0o666))
		}
	}
	if want := strings.Count(string(page), "\n$ ") - strings.Count(string(page), "\n$ echo $?"); commands == 0 || commands != want {
		t.Errorf("ran %d commands of %d", commands, want)
	}
}

// runSession runs the commands of a console block, and returns how many there were.
func runSession(t *testing.T, dir string, env []string, text string) int {
	t.Helper()
	steps := strings.Split(strings.ReplaceAll("\n"+strings.TrimSuffix(text, "\n"), "\n$ echo $?\n", "\x00"), "\n$ ")[1:]
	for _, step := range steps {
		step, status, _ := strings.Cut(step, "\x00")
		line, want, _ := strings.Cut(step, "\n")
		cmd := exec.CommandContext(t.Context(), "sh", "-c", line)
		cmd.Dir = dir
		cmd.Env = append(cmd.Environ(), env...)
		out, err := cmd.CombinedOutput()
		if cmd.ProcessState == nil {
			t.Fatal(err)
		}
		t.Logf("$ %s\n%s", line, out)
		if strconv.Itoa(cmd.ProcessState.ExitCode()) != cmp.Or(status, "0") || !pattern(want).Match(out) {
			t.Fatalf("that ended with %v, and the page shows:\n%s", cmd.ProcessState, want)
		}
	}
	return len(steps)
}

// varying lists what differs between machines, in a pattern and as one.
var varying = []struct {
	shown *regexp.Regexp
	any   string
}{
	{regexp.MustCompile(`[\d\\.]+( µs|x the|s$| ns/op| MB/s| B/op| allocs/op)`), `[\d.]+$1`},
	{regexp.MustCompile(`avx512(-2)?`), `\S+`},
	{regexp.MustCompile(`[ \t]+`), `[ \t]+`},
}

// pattern matches the output that the page shows, in which "..." is any lines.
func pattern(output string) *regexp.Regexp {
	var lines string
	for line := range strings.Lines(output) {
		if line = strings.TrimSuffix(line, "\n"); line == "..." {
			lines += `(.*\n)*`
			continue
		}
		line = regexp.QuoteMeta(line)
		for _, v := range varying {
			line = v.shown.ReplaceAllString(line, v.any)
		}
		lines += line + `\n`
	}
	return regexp.MustCompile("^" + lines + "$")
}
