//go:build !linux || !(amd64 || arm64) || android

package streams

func trimC() {}
