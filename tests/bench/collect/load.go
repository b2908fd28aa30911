package main

import (
	"runtime"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// watchLoad returns a function that gives the share of the machine's time since
// this call that went to anything but this process and its finished children.
func watchLoad() func() float64 {
	start, before := time.Now(), othersTime()
	return func() float64 {
		return max(0, (othersTime()-before).Seconds()/time.Since(start).Seconds()/float64(runtime.NumCPU()))
	}
}

func othersTime() (d time.Duration) {
	const tick = 10 * time.Millisecond // the unit of /proc/stat
	line, _, _ := strings.Cut(read("/proc/stat"), "\n")
	for i, field := range strings.Fields(line) {
		// The columns user, nice, system, irq, softirq and steal.
		if ticks, err := strconv.ParseInt(field, 10, 64); err == nil && (i <= 3 || 6 <= i && i <= 8) {
			d += time.Duration(ticks) * tick
		}
	}
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var u syscall.Rusage
		if syscall.Getrusage(who, &u) == nil {
			d -= time.Duration(u.Utime.Nano() + u.Stime.Nano())
		}
	}
	return d
}
