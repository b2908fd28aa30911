package schedule

// guard drops the terms for which its index is outside [0, size).
type guard struct {
	index
	size int
}

// guards appends the guards of some dimensions, except those that always hold.
func (b *builder) guards(guards []guard, dims []dimension) []guard {
	for d := range dims {
		if dim := &dims[d]; b.canLeave(dim) {
			guards = b.scratch.guards.append(guards, guard{dim.index, dim.size})
		}
	}
	return guards
}

// canLeave reports whether a position may fall outside its dimension.
func (b *builder) canLeave(dim *dimension) bool {
	if dim.coefficients == nil {
		return !dim.broadcasts
	}
	low, high := dim.origin, dim.origin
	for loop := range dim.uses.All() {
		reach := dim.coefficients[loop] * (b.size[loop] - 1)
		low, high = low+min(reach, 0), high+max(reach, 0)
	}
	return low < 0 || high >= dim.size
}
