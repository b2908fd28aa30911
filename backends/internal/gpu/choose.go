package gpu

import (
	"os"
	"slices"
	"strings"

	"github.com/dnngen/dnngen/internal/fault"
)

// DefaultDevice returns the position of the device to use when the caller names
// none: the first whose name contains $DNNGEN_DEVICE, in any letter case. There is
// at least one name, and the best come first.
func DefaultDevice(names []string) (int, error) {
	part := os.Getenv("DNNGEN_DEVICE")
	i := slices.IndexFunc(names, func(name string) bool { return strings.Contains(strings.ToLower(name), strings.ToLower(part)) })
	if i < 0 {
		return 0, fault.New(fault.ErrUnavailable, "DNNGEN_DEVICE is %q, but the devices are %q", part, names)
	}
	return i, nil
}
