// Package onednn runs benchmark problems on oneDNN 3, built with OpenMP and
// loaded without cgo.
//
// OpenMP keeps a team of threads for each thread that calls it, so a goroutine
// must be locked to its thread while it uses this package.
package onednn

import (
	"errors"
	"fmt"
	"os"
	"reflect"
	"strconv"

	"github.com/ebitengine/purego"
)

// ErrUnimplemented means that oneDNN cannot run a problem on this CPU.
var ErrUnimplemented = errors.New("unimplemented")

// A Library is oneDNN with a CPU engine and a stream.
type Library struct {
	api            api
	execute        uintptr          // dnnl_primitive_execute, called without reflection
	tags           map[string]int32 // dnnl_format_tag_t by layout
	engine, stream handle
}

// Open loads the library at path, to run on the given number of threads. OpenMP
// reads that number once, so it cannot change within a process.
func Open(path string, threads int) (*Library, error) {
	if err := os.Setenv("OMP_NUM_THREADS", strconv.Itoa(threads)); err != nil {
		return nil, err
	}
	so, err := purego.Dlopen(path, purego.RTLD_NOW|purego.RTLD_LOCAL)
	if err != nil {
		return nil, fmt.Errorf("loading oneDNN: %w", err)
	}
	l := &Library{tags: map[string]int32{}}
	if err := l.bind(so); err != nil {
		return nil, fmt.Errorf("%s is not oneDNN 3: %w", path, err)
	}
	if err := checkThreads(so, threads); err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	// The tags are numbered without gaps, and named as our layouts are.
	for tag := int32(tagAny); ; tag++ {
		name := l.api.TagName(tag)
		if _, seen := l.tags[name]; seen || name == "format_tag_last" {
			break
		}
		l.tags[name] = tag
	}
	if err := l.check("creating the engine", l.api.NewEngine(&l.engine, engineCPU, 0)); err != nil {
		return nil, err
	}
	return l, l.check("creating the stream", l.api.NewStream(&l.stream, l.engine, streamInOrder))
}

func (l *Library) bind(so uintptr) (err error) {
	for field, function := range reflect.ValueOf(&l.api).Elem().Fields() {
		address, err := purego.Dlsym(so, "dnnl_"+field.Tag.Get("c"))
		if err != nil {
			return err
		}
		purego.RegisterFunc(function.Addr().Interface(), address)
	}
	l.execute, err = purego.Dlsym(so, "dnnl_primitive_execute")
	return err
}

func checkThreads(so uintptr, want int) error {
	address, err := purego.Dlsym(so, "omp_get_max_threads")
	if err != nil {
		return fmt.Errorf("only a build with OpenMP takes a number of threads: %w", err)
	}
	if got, _, _ := purego.SyscallN(address); int(int32(got)) != want {
		return fmt.Errorf("OpenMP has %d threads, not %d", int32(got), want)
	}
	return nil
}

// Close destroys the stream and the engine.
func (l *Library) Close() {
	l.api.DestroyStream(l.stream)
	l.api.DestroyEngine(l.engine)
}

func (l *Library) check(action string, s status) error {
	switch s {
	case statusSuccess:
		return nil
	case statusUnimplemented:
		return fmt.Errorf("oneDNN: %s: %w", action, ErrUnimplemented)
	}
	return fmt.Errorf("oneDNN: %s: %s", action, l.api.StatusName(s))
}
