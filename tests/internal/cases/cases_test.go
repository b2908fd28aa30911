package cases

import (
	"math"
	"slices"
	"strings"
	"testing"
)

func TestDecode(t *testing.T) {
	inf, nan := math.Inf(1), math.NaN()
	for _, test := range []struct {
		typ  Type
		buf  []byte
		want []float64
	}{
		{"f32", []byte{0, 0, 0xC0, 0xBF}, []float64{-1.5}},
		{"f16", []byte{0xFF, 0x7B, 1, 0, 0, 0xFC, 1, 0x7C}, []float64{65504, 0x1p-24, -inf, nan}},
		{"bf16", []byte{0x81, 0x3F, 0x80, 0x7F}, []float64{1 + 0x1p-7, inf}},
		{"f8_e5m2", []byte{0x7B, 0x7C, 0x7D, 0x81}, []float64{57344, inf, nan, -0x1p-16}},
		{"f8_e4m3", []byte{0x7E, 0x78, 0xFF, 0x01}, []float64{448, 256, nan, 0x1p-9}},
		{"s32", []byte{0, 0, 0, 0x80}, []float64{math.MinInt32}},
		{"s8", []byte{0x80, 0x7F}, []float64{-128, 127}},
		{"u8", []byte{0xFF}, []float64{255}},
		{"s4", []byte{0x78}, []float64{-8, 7}},
		{"u4", []byte{0x1F}, []float64{15, 1}},
	} {
		same := func(a, b float64) bool { return a == b || math.IsNaN(a) && math.IsNaN(b) }
		if got := test.typ.Decode(test.buf); !slices.EqualFunc(got, test.want, same) {
			t.Errorf("%s % x = %v, want %v", test.typ, test.buf, got, test.want)
		}
		buf := make([]byte, len(test.buf))
		for i, v := range test.want {
			if math.IsNaN(v) || math.IsInf(v, 0) {
				continue
			}
			test.typ.Setter(buf)(i, v)
			if got := test.typ.Decode(buf)[i]; got != v {
				t.Errorf("%s: stored %v, loaded %v", test.typ, v, got)
			}
		}
	}
}

func TestPlace(t *testing.T) {
	for _, test := range []struct {
		tensor Tensor
		length int
		want   []int
	}{
		{Tensor{Dims: Sizes{2, 3}, Layout: "ba"}, 6, []int{0, 2, 4, 1, 3, 5}},
		{Tensor{Dims: Sizes{2, 3}, Layout: "Ba2b"}, 8, []int{0, 1, 4, 2, 3, 6}},
		{Tensor{Dims: Sizes{2, 5}, Layout: "AB2b2a2b"}, 16, []int{0, 1, 4, 5, 8, 2, 3, 6, 7, 10}},
		{Tensor{Dims: Sizes{2, 2}, Strides: Sizes{5, 2}}, 8, []int{0, 2, 5, 7}},
		{Tensor{Dims: Sizes{2, 0}, Strides: Sizes{5, 2}}, 0, nil},
	} {
		p, err := test.tensor.Place()
		if err != nil {
			t.Fatal(err)
		}
		var got []int
		p.Each(func(_ []int, offset int) { got = append(got, offset) })
		if p.Length != test.length || !slices.Equal(got, test.want) {
			t.Errorf("%+v: offsets %v in %d, want %v in %d", test.tensor, got, p.Length, test.want, test.length)
		}
	}
	for _, layout := range []string{"a", "aa", "ac", "aB4c", "aB0b", "any"} {
		if _, err := (Tensor{Dims: Sizes{2, 3}, Layout: layout}).Place(); err == nil {
			t.Errorf("layout %q was accepted for a matrix", layout)
		}
	}
}

func TestCompare(t *testing.T) {
	const one, two, inf, nan, minusZero = 0x3C, 0x40, 0x7C, 0x7D, 0x80 // in f8_e5m2
	pair := Tensor{Type: "f8_e5m2", Dims: Sizes{2}, Layout: "a"}
	gapped := Tensor{Type: "f8_e5m2", Dims: Sizes{2}, Strides: Sizes{2}}
	padded := Tensor{Type: "f8_e5m2", Dims: Sizes{1}, Layout: "A2a"}
	for _, test := range []struct {
		name      string
		tensor    Tensor
		limits    Want
		got, want []byte
		message   string
	}{
		{"zeros and NaNs", pair, Want{MaxDiffering: new(0)}, []byte{minusZero, nan}, []byte{0, nan + 1}, ""},
		{"within atol", pair, Want{Atol: 1}, []byte{one, two}, []byte{two, one}, ""},
		{"rtol is of the wanted value", pair, Want{Rtol: 0.5}, []byte{one, two}, []byte{two, one}, "element [1] is 2, want 1"},
		{"NaN for a number", pair, Want{Atol: 9}, []byte{nan, one}, []byte{one, one}, "is NaN"},
		{"a number for NaN", pair, Want{Atol: 9}, []byte{one, one}, []byte{nan, one}, "want NaN"},
		{"a number for infinity", pair, Want{Rtol: 1}, []byte{one, one}, []byte{inf, one}, "want +Inf"},
		{"too many differ", pair, Want{Atol: 1, MaxDiffering: new(1)}, []byte{one, one}, []byte{two, two}, "2 elements differ"},
		{"touched gap", gapped, Want{Atol: 9}, []byte{one, 0, one}, []byte{one, 0xA5, one}, "gap at offset 1"},
		{"padding of -0", padded, Want{Atol: 9}, []byte{one, minusZero}, []byte{one, 0}, "padding at offset 1"},
		{"spare nibble", Tensor{Type: "u4", Dims: Sizes{1}, Layout: "a"}, Want{}, []byte{0xA3}, []byte{0x03}, ""},
		{"short buffer", pair, Want{}, []byte{one}, []byte{one}, "the layout has 2"},
	} {
		err := test.limits.Compare(test.tensor, test.got, test.want)
		if (err == nil) != (test.message == "") || err != nil && !strings.Contains(err.Error(), test.message) {
			t.Errorf("%s: got %v, want %q", test.name, err, test.message)
		}
	}
}
