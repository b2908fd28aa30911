package main

import (
	"math"
	"time"
)

const (
	// rest precedes each turn, so that the other side's threads stop spinning.
	// OpenMP's spin for about 16 ms.
	rest = 30 * time.Millisecond
	// turn is how long a side runs in each round.
	turn = 60 * time.Millisecond
	// sample is the least time over which runs are averaged, far above the
	// clock's resolution and cost.
	sample = 500 * time.Microsecond
)

// A timer keeps the best time of one side.
type timer struct {
	run   func() error
	batch int     // runs in a sample
	best  float64 // nanoseconds a run
}

func newTimer(run func() error) *timer {
	return &timer{run: run, batch: 1, best: math.Inf(1)}
}

// takeTurn samples for the length of a turn, and at least twice, since the
// first sample warms the caches and wakes the threads.
func (t *timer) takeTurn() error {
	time.Sleep(rest)
	for samples, end := 0, time.Now().Add(turn); samples < 2 || time.Now().Before(end); {
		start := time.Now()
		for range t.batch {
			if err := t.run(); err != nil {
				return err
			}
		}
		elapsed := time.Since(start)
		if elapsed < sample {
			t.batch *= 2
			continue
		}
		t.best = min(t.best, float64(elapsed)/float64(t.batch))
		samples++
	}
	return nil
}
