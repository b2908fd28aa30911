package onednn

import (
	"fmt"

	"github.com/ebitengine/purego"
)

// Version returns that of the library at path, such as "3.13.4".
func Version(path string) (string, error) {
	so, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return "", fmt.Errorf("loading oneDNN: %w", err)
	}
	address, err := purego.Dlsym(so, "dnnl_version")
	if err != nil {
		return "", fmt.Errorf("%s is not oneDNN: %w", path, err)
	}
	var version func() *[3]int32 // dnnl_version_t starts with major, minor and patch
	purego.RegisterFunc(&version, address)
	v := version()
	return fmt.Sprintf("%d.%d.%d", v[0], v[1], v[2]), nil
}
