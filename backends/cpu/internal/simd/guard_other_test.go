//go:build !linux && !darwin

package simd

import "testing"

// guarded returns size bytes. Only stray writes show on this platform.
func guarded(_ testing.TB, size int) []byte { return make([]byte, size) }
