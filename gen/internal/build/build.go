// Package build is the generator's pipeline: it finds specs, has them loaded,
// checked and emitted, and works out what must change on disk.
package build

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"strings"

	"github.com/dnngen/dnngen/gen/internal/check"
	"github.com/dnngen/dnngen/gen/internal/emit"
	"github.com/dnngen/dnngen/gen/internal/load"
	"github.com/dnngen/dnngen/gen/internal/output"
	"github.com/dnngen/dnngen/gen/internal/stubs"
)

// PathError is a path that leads to no spec.
type PathError struct{ Path, Reason string }

func (e *PathError) Error() string { return e.Path + ": " + e.Reason }

// Specs are those that some paths name, none of which has a mistake.
type Specs struct {
	Units []*check.Unit
	// folders holds the paths that are folders.
	folders []string
}

// Check reads and checks the specs at the paths, each a file or a folder of them.
// Its error lists all their mistakes.
func Check(paths []string) (s Specs, err error) {
	files, folders, err := find(paths)
	if err != nil {
		return s, err
	}
	units, err := checkFiles(files)
	return Specs{units, folders}, err
}

// Plan returns the changes that generation would make. Packages go under out or,
// if that is empty, beside their specs. Reference pages go in docs, if it is set.
func (s Specs) Plan(out, docs string) ([]output.Change, error) {
	units, folders := s.Units, s.folders
	want := map[string][]byte{}
	old := sweep{}
	for _, folder := range folders {
		old.claim(cmp.Or(out, folder), anySource)
	}
	packages := map[string]*check.Unit{}
	var mistakes load.Diagnostics
	var handwritten []*stubs.Package
	for _, u := range units {
		parent := cmp.Or(out, filepath.Dir(u.Path))
		dir := filepath.Join(parent, u.Package)
		if other := packages[dir]; other != nil {
			u.Reportf([]string{"name"}, "%s is also generated into %s", other.Path, dir)
		}
		if u.RequireName(); len(u.Diagnostics()) > 0 {
			mistakes = append(mistakes, u.Diagnostics()...)
			continue
		}
		packages[dir] = u
		old.claim(parent, output.SourceName(u.Path))
		generated, err := emit.Package(u)
		if err != nil {
			return nil, fmt.Errorf("%s: %w", u.Path, err)
		}
		add(want, dir, generated)
		if u.Primitive != nil && !u.Primitive.HasFormula() {
			p := &stubs.Package{Unit: u, Dir: dir}
			missing, err := p.Missing()
			if err != nil {
				return nil, err
			}
			maps.Copy(want, missing)
			handwritten = append(handwritten, p)
			mistakes = append(mistakes, u.Diagnostics()...)
		}
	}
	if mistakes != nil {
		return nil, mistakes
	}
	if docs != "" {
		pages, err := emit.Reference(units)
		if err != nil {
			return nil, err
		}
		add(want, docs, pages)
	}
	leftovers, err := old.files(maps.Keys(packages), docs, len(folders) > 0)
	if err != nil {
		return nil, err
	}
	changes, err := output.Compare(want, leftovers)
	if err == nil {
		err = stubs.Check(handwritten, changes)
	}
	if err != nil {
		return nil, err
	}
	return changes, nil
}

func add(want map[string][]byte, dir string, files map[string][]byte) {
	for name, data := range files {
		want[filepath.Join(dir, name)] = data
	}
}

func checkFiles(files []string) ([]*check.Unit, error) {
	units := make([]*check.Unit, len(files))
	errs := make([]error, len(files))
	for i, path := range files {
		var file *load.File
		if file, errs[i] = load.Read(path); errs[i] == nil {
			units[i], errs[i] = check.File(file)
		}
	}
	if err := errors.Join(errs...); err != nil {
		return nil, err
	}
	return units, nil
}

// find returns the spec files that the paths name, each once, and those of the
// paths that are folders.
func find(paths []string) (files, folders []string, err error) {
	seen := map[string]bool{}
	for _, path := range paths {
		info, err := os.Stat(path)
		if e := (*os.PathError)(nil); errors.As(err, &e) {
			return nil, nil, &PathError{path, e.Err.Error()}
		}
		found := []string{path}
		if info.IsDir() {
			folders = append(folders, path)
			if found, err = specsIn(path); err != nil {
				return nil, nil, err
			}
		}
		for _, file := range found {
			if key := filepath.Clean(file); !seen[key] {
				seen[key] = true
				files = append(files, file)
			}
		}
	}
	return files, folders, nil
}

func specsIn(folder string) (files []string, err error) {
	entries, err := os.ReadDir(folder)
	for _, e := range entries {
		if name := e.Name(); !e.IsDir() && strings.EqualFold(filepath.Ext(name), ".toml") && name[0] != '.' && name[0] != '_' {
			files = append(files, filepath.Join(folder, name))
		}
	}
	if err == nil && files == nil {
		err = &PathError{folder, "the folder has no .toml files; `dnngen new NAME` writes one"}
	}
	return files, err
}
