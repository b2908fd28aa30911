package hostmem

import "golang.org/x/sys/windows"

// systemHas reports whether the process could get this much more memory.
func systemHas(bytes int) bool {
	probe, err := windows.VirtualAlloc(0, uintptr(bytes), windows.MEM_RESERVE|windows.MEM_COMMIT, windows.PAGE_READWRITE)
	return err == nil && windows.VirtualFree(probe, 0, windows.MEM_RELEASE) == nil
}
