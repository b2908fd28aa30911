// Package output brings generated files on disk up to date. It replaces or
// deletes only files that start with our header.
package output

import (
	"bytes"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// State says how a file on disk differs from what generation gives.
type State string

// The states.
const (
	Missing  State = "missing"
	Stale    State = "stale"
	Leftover State = "leftover"
)

// Change is a file to be written or deleted.
type Change struct {
	Path  string
	State State
	data  []byte
}

// Data returns what the file will hold.
func (c Change) Data() []byte { return c.data }

// Compare returns the changes that leave the wanted files on disk, and none of
// the other old ones.
func Compare(want map[string][]byte, old []string) ([]Change, error) {
	var changes []Change
	var errs []error
	for _, path := range slices.Sorted(maps.Keys(want)) {
		have, err := os.ReadFile(path)
		switch {
		case errors.Is(err, os.ErrNotExist):
			changes = append(changes, Change{path, Missing, want[path]})
		case err != nil:
			errs = append(errs, err)
		case sourceOf(bytes.NewReader(have)) == "":
			errs = append(errs, fmt.Errorf("%s is in the way: dnngen did not write it, so will not replace it", path))
		case !bytes.Equal(have, want[path]):
			changes = append(changes, Change{path, Stale, want[path]})
		}
	}
	for _, path := range slices.Compact(slices.Sorted(slices.Values(old))) {
		if _, ok := want[path]; !ok {
			changes = append(changes, Change{Path: path, State: Leftover})
		}
	}
	return changes, errors.Join(errs...)
}

// Apply makes the changes. It first writes every new file under a temporary name,
// so that a full disk or a read-only folder leaves everything as it was.
func Apply(changes []Change) (err error) {
	var made []string // files and folders, oldest first
	defer func() {
		if err != nil {
			for _, path := range slices.Backward(made) {
				_ = os.Remove(path)
			}
		}
	}()
	for _, c := range changes {
		if c.State == Leftover {
			continue
		}
		made = append(append(made, absent(filepath.Dir(c.Path))...), c.temporary())
		if err := os.MkdirAll(filepath.Dir(c.Path), 0o777); err != nil {
			return err
		}
		if err := os.WriteFile(c.temporary(), c.data, 0o666); err != nil {
			return err
		}
	}
	for _, c := range changes {
		if c.State != Leftover {
			err = os.Rename(c.temporary(), c.Path)
		} else if err = os.Remove(c.Path); err == nil {
			_ = os.Remove(filepath.Dir(c.Path)) // succeeds only if nothing else is there
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// temporary returns a path beside the file that the go command ignores.
func (c Change) temporary() string {
	dir, name := filepath.Split(c.Path)
	return filepath.Join(dir, "."+name+"."+strconv.Itoa(os.Getpid())+".tmp")
}

// absent returns those of dir and its parents that do not exist, outermost first.
func absent(dir string) []string {
	if _, err := os.Lstat(dir); !errors.Is(err, os.ErrNotExist) || dir == filepath.Dir(dir) {
		return nil
	}
	return append(absent(filepath.Dir(dir)), dir)
}

// Create writes a file that must not exist yet.
func Create(path string, text []byte) error {
	f, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if errors.Is(err, os.ErrExist) {
		return fmt.Errorf("%s already exists", path)
	} else if err != nil {
		return err
	}
	_, err = f.Write(text)
	if err = errors.Join(err, f.Close()); err != nil {
		return errors.Join(err, os.Remove(path))
	}
	return nil
}
