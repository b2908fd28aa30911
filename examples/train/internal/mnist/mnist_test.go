package mnist

import "testing"

func TestShifted(t *testing.T) {
	d := Digit{Label: 7}
	for i := range d.Pixels {
		d.Pixels[i] = byte(1 + i%251)
	}
	for _, by := range [][2]int{{0, 0}, {2, -1}, {-2, 1}} {
		got := d.Shifted(by[0], by[1])
		want := Digit{Label: 7}
		for i := range want.Pixels {
			if x, y := i%Side-by[0], i/Side-by[1]; min(x, y) >= 0 && max(x, y) < Side {
				want.Pixels[i] = d.Pixels[y*Side+x]
			}
		}
		if got != want {
			t.Errorf("shifted by %v, the digit is %v", by, got)
		}
	}
}
