package ort

import (
	"cmp"
	"fmt"
	"unsafe"
)

// A Session is a model that is ready to run.
type Session struct {
	// Inputs and Outputs are the names of the model's tensors, in the order of Run.
	Inputs, Outputs []string

	library         *Library
	handle          uintptr
	inputs, outputs []*byte
}

// NewSession loads a model with every graph optimization, and otherwise the defaults.
func (l *Library) NewSession(path string, threads int) (*Session, error) {
	var options uintptr
	if err := l.call(createSessionOptions, uintptr(unsafe.Pointer(&options))); err != nil {
		return nil, err
	}
	defer invoke(l.table[releaseSessionOptions], options)
	s := &Session{library: l}
	err := cmp.Or(
		l.call(setSessionGraphOptimizationLevel, options, optimizeAll),
		l.call(setIntraOpNumThreads, options, uintptr(threads)),
		l.call(createSession, l.env, uintptr(unsafe.Pointer(cString(path))), options, uintptr(unsafe.Pointer(&s.handle))),
	)
	if err == nil {
		s.Inputs, s.inputs, err = s.names(sessionGetInputCount, sessionGetInputName)
	}
	if err == nil {
		s.Outputs, s.outputs, err = s.names(sessionGetOutputCount, sessionGetOutputName)
	}
	if err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

func (s *Session) names(getCount, getName function) (names []string, inC []*byte, err error) {
	l := s.library
	var count, name uintptr
	if err := l.call(getCount, s.handle, uintptr(unsafe.Pointer(&count))); err != nil {
		return nil, nil, err
	}
	for i := range count {
		if err := l.call(getName, s.handle, i, l.allocator, uintptr(unsafe.Pointer(&name))); err != nil {
			return nil, nil, err
		}
		names, inC = append(names, text(name)), append(inC, cString(text(name)))
		if err := l.call(allocatorFree, l.allocator, name); err != nil {
			return nil, nil, err
		}
	}
	return names, inC, nil
}

// Run runs the model. It writes the outputs that are given, and makes those that
// are none.
func (s *Session) Run(inputs, outputs []Value) error {
	if len(inputs) != len(s.inputs) || len(outputs) != len(s.outputs) {
		return fmt.Errorf("the model takes %q and gives %q, not %d and %d tensors", s.Inputs, s.Outputs, len(inputs), len(outputs))
	}
	return s.library.call(run, s.handle, 0,
		uintptr(unsafe.Pointer(&s.inputs[0])), uintptr(unsafe.Pointer(&inputs[0])), uintptr(len(inputs)),
		uintptr(unsafe.Pointer(&s.outputs[0])), uintptr(len(outputs)), uintptr(unsafe.Pointer(&outputs[0])))
}

// Close frees the model and ends its threads.
func (s *Session) Close() { invoke(s.library.table[releaseSession], s.handle) }
