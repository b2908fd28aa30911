package main

import (
	"math"
	"time"
)

const (
	// sample is about how long a batch of runs takes: far more than the wait at its end.
	sample = 3 * time.Millisecond
	// mostRuns bounds a batch, so that it does not fill the driver's queue.
	mostRuns = 200
	// samples is the number of batches in a turn. The first also wakes the device, and
	// switches it from the other side's context.
	samples = 3
)

// A contender takes a turn, and returns its best time for a run, in nanoseconds.
type contender func() (float64, error)

// A side is a contender, and where its best time goes.
type side struct {
	best *float64
	turn contender
}

func interleave(rounds int, sides []side) error {
	for round := range rounds {
		for _, s := range sides {
			ns, err := s.turn()
			if err != nil {
				return err
			}
			if round == 0 || ns < *s.best {
				*s.best = ns
			}
		}
	}
	return nil
}

// timer times batches of run. A time on the host leaves out the wait for the device.
func (b *bench) timer(run func() error, onHost bool) contender {
	runs := 1
	return func() (float64, error) {
		best := math.Inf(1)
		for range samples {
			start := time.Now()
			for range runs {
				if err := run(); err != nil {
					return 0, err
				}
			}
			elapsed := time.Since(start)
			if err := b.stream.Wait(); err != nil {
				return 0, err
			}
			if !onHost {
				elapsed = time.Since(start)
			}
			best = min(best, float64(elapsed)/float64(runs))
			runs = int(max(1, min(float64(sample)/best, mostRuns)))
		}
		return best, nil
	}
}
