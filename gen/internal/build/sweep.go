package build

import (
	"errors"
	"iter"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/dnngen/dnngen/gen/internal/output"
)

// sweep finds the generated files that one run answers for, and so may delete.
// Several runs may share a folder, each with specs of its own. A sweep maps each
// folder that holds packages to the sources that this run claims there.
type sweep map[string][]string

// anySource is claimed by a run over a whole folder of specs, which alone can tell
// that a spec is gone.
const anySource = "*"

func (s sweep) claim(parent, source string) {
	parent = filepath.Clean(parent)
	s[parent] = append(s[parent], source)
}

// files returns the generated files in the run's packages, those of claimed
// sources in the packages beside them, and for a run over folders those in docs.
func (s sweep) files(packages iter.Seq[string], docs string, folders bool) ([]string, error) {
	claims := map[string][]string{}
	for parent, sources := range s {
		entries, err := os.ReadDir(parent)
		if err != nil && !errors.Is(err, os.ErrNotExist) {
			return nil, err
		}
		for _, e := range entries {
			if e.IsDir() {
				claims[filepath.Join(parent, e.Name())] = sources
			}
		}
	}
	for dir := range packages {
		claims[dir] = []string{anySource}
	}
	var files []string
	for dir, sources := range claims {
		generated, err := output.Generated(dir)
		if err != nil {
			return nil, err
		}
		for path, source := range generated {
			if filepath.Ext(path) != ".md" && (slices.Contains(sources, anySource) || slices.Contains(sources, source)) {
				files = append(files, path)
			}
		}
	}
	if docs == "" || !folders {
		return files, nil
	}
	pages, err := output.Generated(docs)
	maps.DeleteFunc(pages, func(path, _ string) bool { return filepath.Ext(path) != ".md" })
	return slices.AppendSeq(files, maps.Keys(pages)), err
}
