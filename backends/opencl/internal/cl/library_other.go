//go:build !((amd64 || arm64) && ((linux && !android) || (darwin && !ios) || windows))

package cl

import "errors"

// The bindings need a way to call C, and a uintptr that holds a 64-bit argument.
// Here Load fails, so call is never reached.

const loaderName = ""

func open(string) (uintptr, error) { return 0, errors.ErrUnsupported }

func lookup(uintptr, string) (uintptr, error) { return 0, errors.ErrUnsupported }

func call(uintptr, []uintptr) uintptr { panic("cl: no library is loaded") }
