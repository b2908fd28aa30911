//go:build unix

package hostmem

import "golang.org/x/sys/unix"

// systemHas reports whether the process could get this much more memory.
func systemHas(bytes int) bool {
	if uint64(bytes) > installedMemory() {
		return false
	}
	probe, err := unix.Mmap(-1, 0, bytes, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_PRIVATE|unix.MAP_ANON)
	return err == nil && unix.Munmap(probe) == nil
}
