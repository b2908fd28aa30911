//go:build !linux

package gpu

// GuardSignals puts back the signal handlers that a driver replaces, on Linux only.
func GuardSignals() (restore func()) { return func() {} }
