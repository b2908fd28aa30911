package downstream

import (
	"bytes"
	"flag"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/mod/module"
	"golang.org/x/mod/zip"
)

var install = flag.Bool("install", false, "run TestInstall, which needs git and compiles everything several times")

// TestInstall runs scripts that get dnngen as a release, with no network and an empty
// module cache. In a script, $PROXY is a file proxy with this working tree as v0.1.0,
// $REPOSITORY a git repository with it as v0.2.0, and $DEPENDENCIES a file proxy with
// the modules that it needs.
func TestInstall(t *testing.T) {
	if !*install {
		t.Skip("needs the flag -install")
	}
	repository, proxy, cache := copyCheckout(t), t.TempDir(), t.TempDir()
	release := module.Version{Path: "github.com/dnngen/dnngen", Version: "v0.1.0"}
	var archive bytes.Buffer
	must(t, zip.CreateFromDir(&archive, release, repository))
	gomod, err := os.ReadFile(filepath.Join(repository, "go.mod"))
	must(t, err)
	for name, data := range map[string][]byte{
		"list":        []byte("v0.1.0\n"),
		"v0.1.0.info": []byte(`{"Version": "v0.1.0"}`),
		"v0.1.0.mod":  gomod,
		"v0.1.0.zip":  archive.Bytes(),
	} {
		writeFile(t, filepath.Join(proxy, release.Path, "@v", name), data)
	}
	for _, line := range []string{"init -q -b main", "add .", "commit -q -m Release", "tag v0.2.0"} {
		run(t, repository, "git", strings.Fields("-c user.name=Test -c user.email=test@example.com -c commit.gpgSign=false -c tag.gpgSign=false "+line)...)
	}
	dependencies := filepath.Join(strings.TrimSpace(goTool(t, "env", "GOMODCACHE")), "cache", "download")
	env := append(environment(t), "PROXY="+fileURL(proxy), "REPOSITORY="+fileURL(repository), "DEPENDENCIES="+fileURL(dependencies),
		"DNNGEN=", "GOMODCACHE="+cache, "GOFLAGS=-modcacherw -buildvcs=false -trimpath", "GIT_ALLOW_PROTOCOL=file")
	testscript.Run(t, params("testdata/install", env))
}

// copyCheckout returns a folder with the files that are, or could be, committed.
func copyCheckout(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	names := run(t, checkout, "git", "ls-files", "-z", "--cached", "--others", "--exclude-standard")
	for name := range strings.SplitSeq(strings.TrimSuffix(names, "\x00"), "\x00") {
		if data, err := os.ReadFile(filepath.Join(checkout, name)); !os.IsNotExist(err) {
			must(t, err)
			writeFile(t, filepath.Join(dir, name), data)
		}
	}
	return dir
}

func writeFile(t *testing.T, path string, data []byte) {
	t.Helper()
	must(t, os.MkdirAll(filepath.Dir(path), 0o777))
	must(t, os.WriteFile(path, data, 0o666))
}

func fileURL(path string) string {
	return (&url.URL{Scheme: "file", Path: "/" + strings.TrimPrefix(filepath.ToSlash(path), "/")}).String()
}
