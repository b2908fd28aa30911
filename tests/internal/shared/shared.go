// Package shared finds the test data that lives beside the checkout, in
// ../shared.
package shared

import (
	"os"
	"path/filepath"
	"testing"
)

// Dir returns the absolute path of a folder of ../shared, such as
// "models/mnist". If the folder is missing, the test is skipped, or fails if
// the environment has CI=true.
func Dir(t testing.TB, name string) string {
	t.Helper()
	dir := filepath.Join(moduleRoot(t), "..", "shared", filepath.FromSlash(name))
	if _, err := os.Stat(dir); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatalf("CI needs the test data: %v", err)
		}
		t.Skipf("no test data: %v", err)
	}
	return dir
}

// moduleRoot returns the nearest folder with a go.mod, from the working
// directory upwards.
func moduleRoot(t testing.TB) string {
	t.Helper()
	dir, err := os.Getwd()
	if err != nil {
		t.Fatal(err)
	}
	for dir != filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			break
		}
		dir = filepath.Dir(dir)
	}
	return dir
}
