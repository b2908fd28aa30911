//go:build unix && !linux

package cpu

import "math"

// installedMemory sets no limit where swap grows on demand or mmap checks for it.
func installedMemory() uint64 { return math.MaxUint64 }
