//go:build !((amd64 || arm64) && linux && !android)

package main

import "log"

func main() { log.Fatal("this example's own OpenCL bindings are for Linux on amd64 and arm64") }
