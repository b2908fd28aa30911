//go:build (amd64 || arm64) && !android

package streams

import "github.com/ebitengine/purego"

// trimC has the C library, if it is GNU's, hand back the pages that drivers have freed.
func trimC() {
	if trim, err := purego.Dlsym(purego.RTLD_DEFAULT, "malloc_trim"); err == nil {
		purego.SyscallN(trim, 0)
	}
}
