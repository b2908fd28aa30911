package gpu

import (
	"cmp"
	"errors"
	"math"
	"slices"

	"github.com/dnngen/dnngen/internal/fault"
)

// maxScratch bounds the scratch buffers of an out-of-order queue. A run that finds
// them all in use follows the oldest user. An in-order queue needs only one.
const maxScratch = 4

// scratch is memory in which a run keeps values between its kernels.
type scratch struct {
	memory *ref
	user   *operation // the last, on an out-of-order queue
}

// takeScratch gives s a buffer to itself, until returnScratch.
func (q *queue) takeScratch(s *submission, bytes int) (err error) {
	old := q.pickScratch(s.after)
	if old.memory != nil && old.memory.bytes >= bytes {
		s.scratch = old.memory
		if old.user != nil {
			s.follow(old.user)
		}
	} else {
		s.scratch, err = q.device.growScratch(old.memory, bytes)
	}
	if err != nil {
		return err
	}
	return s.use(s.scratch)
}

// growScratch releases old, which may be nil, and returns a larger buffer. That has
// room to spare if memory allows, so that sizes that keep rising seldom allocate.
func (d *device) growScratch(old *ref, bytes int) (*ref, error) {
	if old == nil {
		return d.alloc(bytes, nil)
	}
	if err := old.release(); err != nil {
		return nil, err
	}
	if roomy := int(min(uint64(old.bytes)/4*5, d.info.MaxAlloc, math.MaxInt)); roomy > bytes {
		if r, err := d.tryAlloc(roomy, nil); !errors.Is(err, fault.ErrOutOfMemory) {
			return r, err
		}
	}
	return d.alloc(bytes, nil)
}

// pickScratch removes from the queue's list the buffer that a command which follows
// after should use. It returns none if that should be a new one.
func (q *queue) pickScratch(after []*operation) scratch {
	q.mu.Lock()
	defer q.mu.Unlock()
	i := slices.IndexFunc(q.scratch, func(s scratch) bool {
		if s.user == nil || slices.Contains(after, s.user) {
			return true
		}
		ended, _ := s.user.poll()
		return ended
	})
	if i < 0 && len(q.scratch) < maxScratch {
		return scratch{}
	}
	i = max(i, 0)
	picked := q.scratch[i]
	q.scratch = slices.Delete(q.scratch, i, i+1)
	return picked
}

// returnScratch is called with q.mu held.
func (q *queue) returnScratch(s *submission, user *operation) {
	if !q.outOfOrder {
		user = nil
	}
	if s.scratch != nil {
		q.scratch = append(q.scratch, scratch{s.scratch, user})
	}
}

// dropScratch frees the scratch buffers, each once its last user has ended.
func (q *queue) dropScratch() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.failed = cmp.Or(q.failed, q.open.sweep())
	for _, s := range q.scratch {
		q.failed = cmp.Or(q.failed, s.memory.release())
	}
	q.scratch, q.failed = nil, cmp.Or(q.failed, q.dropWorkspaces())
}
