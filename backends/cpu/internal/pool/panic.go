package pool

import (
	"runtime"
	"runtime/debug"
)

// Carry prepares what recover has just returned for a panic on another goroutine.
// A program's own value stays as it is. A run-time error gains the stack on which
// it arose, since it says little without.
func Carry(value any) any {
	switch err := value.(type) {
	case nil:
		return "dnngen: a kernel called runtime.Goexit"
	case carried:
		return err
	case runtime.Error:
		return carried{err, string(debug.Stack())}
	}
	return value
}

// carried is a runtime.Error with its stack.
type carried struct {
	err   runtime.Error
	stack string
}

func (c carried) Error() string { return c.err.Error() + "\n\nin a kernel, on " + c.stack }
func (c carried) Unwrap() error { return c.err }
func (carried) RuntimeError()   {}
