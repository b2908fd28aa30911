package schedule

import "unsafe"

// arena hands out zeroed slices, and takes them all back at once. Planning again
// for a new dynamic size then allocates nothing.
type arena[T any] struct {
	chunk []T
}

func (a *arena[T]) make(n int) []T {
	used := len(a.chunk)
	if used+n > cap(a.chunk) {
		const leastBytes = 512
		var element T
		a.chunk, used = make([]T, 0, max(2*cap(a.chunk)+n, leastBytes/int(unsafe.Sizeof(element)))), 0
	}
	a.chunk = a.chunk[:used+n]
	s := a.chunk[used : used+n : used+n]
	clear(s)
	return s
}

// room returns an empty slice that can grow to n elements.
func (a *arena[T]) room(n int) []T { return a.make(n)[:0] }

// append is the built-in append, for a slice of this arena.
func (a *arena[T]) append(s []T, v T) []T {
	if len(s) == cap(s) {
		s = append(a.room(2*len(s)+2), s...)
	}
	return append(s, v)
}

func (a *arena[T]) new() *T { return &a.make(1)[0] }

func (a *arena[T]) reset() { a.chunk = a.chunk[:0] }
