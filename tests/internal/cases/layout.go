package cases

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// A Placement says where a tensor's logical elements lie in its buffer.
type Placement struct {
	Length int // physical elements, padding and gaps included
	Bytes  int

	// terms[d][i] is what index i of dim d adds to an offset.
	terms [][]int
}

var (
	layoutSyntax = regexp.MustCompile(`^([a-zA-Z]*)((?:[1-9][0-9]{0,5}[a-z])*)$`)
	blockSyntax  = regexp.MustCompile(`([0-9]+)([a-z])`)
)

// Place works out the tensor's placement from its layout or strides.
func (t Tensor) Place() (*Placement, error) {
	p := &Placement{Length: 1}
	for _, n := range t.Dims {
		if n < 0 {
			return nil, fmt.Errorf("dims %v hold a negative size", t.Dims)
		}
		p.terms = append(p.terms, make([]int, n))
	}
	place := p.tagged
	if t.Strides != nil {
		place = p.strided
	}
	if err := place(t); err != nil {
		return nil, err
	}
	if slices.Contains(t.Dims, 0) {
		p.Length = 0
	}
	p.Bytes = int((int64(p.Length)*int64(t.Type.Bits()) + 7) / 8)
	return p, nil
}

func (p *Placement) strided(t Tensor) error {
	if len(t.Strides) != len(t.Dims) {
		return fmt.Errorf("strides %v do not suit dims %v", t.Strides, t.Dims)
	}
	for d, stride := range t.Strides {
		for i := range p.terms[d] {
			p.terms[d][i] = i * stride
		}
		p.Length += (t.Dims[d] - 1) * stride
	}
	return nil
}

func (p *Placement) tagged(t Tensor) error {
	unsuitable := fmt.Errorf("layout %q does not suit dims %v", t.Layout, t.Dims)
	parts := layoutSyntax.FindStringSubmatch(t.Layout)
	if parts == nil {
		return unsuitable
	}
	outer := []byte(strings.ToLower(parts[1]))
	if string(slices.Sorted(slices.Values(outer))) != RowMajor(len(t.Dims)) {
		return unsuitable
	}
	// inner[d] is the product of the blocks of dim d that are placed already.
	inner := slices.Repeat([]int{1}, len(t.Dims))
	nest := func(d, size int) {
		for i := range p.terms[d] {
			p.terms[d][i] += i / inner[d] % size * p.Length
		}
		inner[d] *= size
		p.Length *= size
	}
	for _, block := range slices.Backward(blockSyntax.FindAllStringSubmatch(parts[2], -1)) {
		size, err := strconv.Atoi(block[1])
		d := int(block[2][0] - 'a')
		if err != nil || d >= len(t.Dims) {
			return unsuitable
		}
		nest(d, size)
	}
	for _, letter := range slices.Backward(outer) {
		d := int(letter - 'a')
		nest(d, (t.Dims[d]+inner[d]-1)/inner[d])
	}
	return nil
}

// RowMajor returns the plain layout of a rank, such as "abc" for 3.
func RowMajor(rank int) string {
	letters := make([]byte, rank)
	for d := range letters {
		letters[d] = byte('a' + d)
	}
	return string(letters)
}

// Each calls visit with the index and the offset of every logical element, in
// row-major order. It reuses the index.
func (p *Placement) Each(visit func(index []int, offset int)) {
	index := make([]int, len(p.terms))
	var walk func(d, offset int)
	walk = func(d, offset int) {
		if d == len(index) {
			visit(index, offset)
			return
		}
		for i, term := range p.terms[d] {
			index[d] = i
			walk(d+1, offset+term)
		}
	}
	walk(0, 0)
}
