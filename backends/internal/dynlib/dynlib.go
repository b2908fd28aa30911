// Package dynlib loads shared libraries and calls their functions, with no cgo. It
// does so on amd64 and arm64, where a uintptr holds any integer argument, under
// Linux, macOS and Windows. Elsewhere it compiles, and [Open] fails.
package dynlib

// Library is a loaded library. It is never unloaded.
type Library uintptr

// Open loads a library by its name or its path.
func Open(name string) (Library, error) {
	handle, err := open(name)
	return Library(handle), err
}

// Lookup returns the address of a function, or 0 if the library lacks it.
func (l Library) Lookup(name string) uintptr {
	address, err := lookup(uintptr(l), name)
	if err != nil {
		return 0
	}
	return address
}

// Call calls the function at an address, whose arguments and result are integers or
// pointers. A function that passes its own arguments on to Call needs the directive
// below too.
//
//go:uintptrescapes
func Call(address uintptr, args ...uintptr) uintptr { return call(address, args) }
