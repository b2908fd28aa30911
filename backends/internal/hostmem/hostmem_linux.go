package hostmem

import (
	"math"

	"golang.org/x/sys/unix"
)

// installedMemory returns the size of RAM and swap, beyond which the kernel may
// grant a mapping but cannot back it.
func installedMemory() uint64 {
	var info unix.Sysinfo_t
	if unix.Sysinfo(&info) != nil {
		return math.MaxUint64
	}
	return (uint64(info.Totalram) + uint64(info.Totalswap)) * uint64(max(info.Unit, 1)) //nolint:unconvert // the fields have 32 bits on 386
}
