// Package scaffold starts a user's primitive.
package scaffold

import (
	"errors"
	"fmt"
	"go/build"
	"os"

	"github.com/dnngen/dnngen/gen/internal/render"
)

// Write writes a working spec and its //go:generate line in the current folder,
// and returns the files' names. If it fails, it leaves none of them.
func Write(name string) (written []string, err error) {
	data := struct{ Name, Package string }{name, "main"}
	// Import fails in a folder with no package, or with several.
	if pkg, _ := build.ImportDir(".", 0); pkg.Name != "" {
		data.Package = pkg.Name
	}
	for _, file := range []struct{ path, template string }{
		{name + ".toml", "new.toml"},
		{name + "_generate.go", "new.go"},
	} {
		text, err := render.Template(file.template, data)
		if err == nil {
			err = create(file.path, text)
		}
		if err != nil {
			for _, path := range written {
				err = errors.Join(err, os.Remove(path))
			}
			return nil, err
		}
		written = append(written, file.path)
	}
	return written, nil
}

func create(path string, text []byte) error {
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
