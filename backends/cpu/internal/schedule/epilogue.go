package schedule

import "slices"

// absorbEpilogue makes a pass of the stage that computes an output from the result of
// contraction i, if no other stage uses that. The contraction takes the stage's place,
// after those that compute its other inputs.
func (b *builder) absorbEpilogue(i int) bool {
	s := &b.stages[i]
	isResult := func(a *access) bool { return a != nil && a.temp != nil && a.temp == s.out.temp }
	// A stage that an earlier contraction has absorbed uses it in one of that one's passes.
	uses := func(t stage) (found bool) {
		t.eachAccess(func(a *access) { found = found || isResult(a) })
		return found
	}
	j := i + 1 + slices.IndexFunc(b.stages[i+1:], uses)
	if s.source.Into != nil || j <= i || slices.ContainsFunc(b.stages[j+1:], uses) {
		return false
	}
	user := &b.stages[j]
	// Partial sums must not overwrite an input that the user has yet to read.
	if out := user.source.Out.Arg; out == nil || len(out.InPlaceOf) > 0 || user.reduces || user.copies || user.kept != s.kept {
		return false
	}
	user.main.inputs[slices.IndexFunc(user.main.inputs, isResult)] = nil
	passes := b.scratch.passes.room(len(s.passes) + 1 + len(user.passes))
	s.passes = append(append(append(passes, s.passes...), user.main), user.passes...)
	s.out, s.readsOut = user.out, user.readsOut
	*user = *s
	b.stages = slices.Delete(b.stages, i, i+1)
	return true
}
