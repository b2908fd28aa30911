package dnn_test

import (
	"errors"
	"testing"

	"github.com/dnngen/dnngen/runtime/dnn"
)

func TestDescriptorsOfViews(t *testing.T) {
	const open = dnn.Dynamic
	strided := func(dims []int, strides ...int) dnn.Desc { return dnn.Strided(dnn.F32, dims, strides) }
	plain, rows := dnn.Dense(dnn.F32, 4, 6), dnn.Dense(dnn.F32, open, 6)
	blocked := dnn.Layout(dnn.F32, "aB4b", open, 10)
	for i, c := range []struct{ got, want dnn.Desc }{
		{plain.Slice(-1, 1, 3), strided([]int{4, 2}, 6, 1)},
		{plain.Slice(1, 2, open), strided([]int{4, open}, 6, 1)},
		{plain.Permute(1, 0), dnn.Layout(dnn.F32, "ba", 6, 4)},
		{plain.Reshape(2, 12), dnn.Dense(dnn.F32, 2, 12)},
		{rows.Slice(0, 5, 8), dnn.Dense(dnn.F32, 3, 6)},
		{rows.Slice(-1, 0, 2), strided([]int{open, 2}, 6, 1)},
		{rows.Reshape(1, open, 1, 6), strided([]int{1, open, 1, 6}, open, 6, open, 1)},
		{blocked.Slice(0, 1, 2).Slice(1, 8, 10), dnn.Layout(dnn.F32, "aB4b", 1, 2)},
		{blocked.Permute(1, 0), dnn.Layout(dnn.F32, "bA4a", 10, open)},
	} {
		if !c.got.Equal(c.want) {
			t.Errorf("view %d is %v, want %v", i, c.got, c.want)
		}
	}
	for i, bad := range []dnn.Desc{
		plain.Slice(2, 0, 1), plain.Slice(0, 0, 5), plain.Slice(0, 5, open), plain.Slice(0, open, 1), plain.Permute(0),
		plain.Reshape(5, 5), plain.Reshape(open, 6), plain.Slice(0, 0, 5).Permute(1, 0).Reshape(24),
		rows.Slice(-3, 0, 1), rows.Slice(0, 2, 1), rows.Slice(1, 0, 7), rows.Reshape(open, 2, 3),
		blocked.Slice(1, 0, 3), blocked.Slice(1, 2, open), blocked.Reshape(1, open, 10),
		dnn.Desc{}.Permute(), dnn.AnyLayout(dnn.F32, 4).Slice(0, 0, 1),
	} {
		if !errors.Is(bad.Err(), dnn.ErrInvalidArgument) {
			t.Errorf("bad view %d is %v", i, bad)
		}
	}
}
