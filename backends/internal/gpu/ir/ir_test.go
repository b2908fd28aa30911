package ir

import (
	"slices"
	"strings"
	"testing"
)

func ops(body []*Value) (list []Op) {
	for _, v := range body {
		list = append(append(list, v.Op), ops(v.Body)...)
	}
	return list
}

func TestBuilder(t *testing.T) {
	b := NewBuilder("k", 1)
	out, item, top := b.Param(Global), b.Emit(LocalID, I32), b.Block()
	b.With(Xor, item, 5) // unused
	b.Repeat(3, func(i *Value) {
		var hoisted *Value
		b.In(top, func() { hoisted = b.With(Mul, item, 3) })
		b.Store(out, b.With(Add, b.With(Mul, i, 1), 0), hoisted)
	})
	k := b.Finish()
	if got, want := ops(k.Body), []Op{LocalID, Mul, For, Store}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
	if err := k.Check(); err != nil {
		t.Error(err)
	}
}

func TestCheck(t *testing.T) {
	for want, value := range map[string]func(b *Builder) *Value{
		"cannot use": func(b *Builder) (escaped *Value) {
			b.Repeat(2, func(i *Value) { escaped = i })
			return escaped
		},
		"add cannot make f32 of [i32 f32]": func(b *Builder) *Value { return b.Op(Add, b.Int(2), b.Float(1)) },
	} {
		b := NewBuilder("k", 1)
		b.Store(b.Param(Global), b.Int(0), value(b))
		if err := b.Finish().Check(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
