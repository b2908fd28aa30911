//go:build !unix && !windows

package hostmem

// systemHas cannot ask the system here, and allows half of what wasm can address.
func systemHas(bytes int) bool { return uint64(bytes) <= 2<<30 }
