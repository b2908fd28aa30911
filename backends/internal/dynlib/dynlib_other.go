//go:build !((amd64 || arm64) && ((linux && !android) || (darwin && !ios) || windows))

package dynlib

import (
	"errors"
	"runtime"
)

var errPlatform = errors.New("no library can be loaded on " + runtime.GOOS + "/" + runtime.GOARCH)

func open(string) (uintptr, error) { return 0, errPlatform }

func lookup(uintptr, string) (uintptr, error) { return 0, errPlatform }

func call(uintptr, []uintptr) uintptr { panic(errPlatform) }
