//go:build unix && !linux

package hostmem

import "math"

// installedMemory sets no limit where swap grows on demand or mmap checks for it.
func installedMemory() uint64 { return math.MaxUint64 }
