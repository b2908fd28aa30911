//go:build !linux || !amd64 || android

package zetest

func bind[F any](string, string) F { panic("the test driver runs only on linux/amd64") }
