package main

import (
	"runtime"
	"runtime/metrics"
	"slices"
	"syscall"
	"time"
)

// sample is one run's figures. CPU and allocations are the client's, for each message.
type sample struct {
	rate, cpuMicros, allocations float64
	p50, p99                     time.Duration
	// The first client's figure over this one's, in the same round.
	rateRatio, cpuRatio float64
}

type meter struct {
	began       time.Time
	cpu         time.Duration
	allocations uint64
}

func startMeter() meter {
	allocations := []metrics.Sample{{Name: "/gc/heap/allocs:objects"}, {Name: "/gc/heap/tiny/allocs:objects"}}
	metrics.Read(allocations)
	var usage syscall.Rusage
	check(syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
	return meter{time.Now(), time.Duration(usage.Utime.Nano() + usage.Stime.Nano()), allocations[0].Value.Uint64() + allocations[1].Value.Uint64()}
}

func (m meter) stop(messages int64) sample {
	now, n := startMeter(), float64(messages)
	return sample{
		rate:        n / now.began.Sub(m.began).Seconds(),
		cpuMicros:   float64((now.cpu - m.cpu).Microseconds()) / n,
		allocations: float64(now.allocations-m.allocations) / n,
	}
}

// settle keeps what preparing a run left behind, here and on the broker, out of its figures.
func settle() {
	runtime.GC()
	time.Sleep(200 * time.Millisecond)
}

func median[T float64 | time.Duration](samples []sample, figure func(sample) T) T {
	figures := make([]T, len(samples))
	for i, s := range samples {
		figures[i] = figure(s)
	}
	slices.Sort(figures)
	return figures[len(figures)/2]
}

func medians(samples []sample) sample {
	return sample{
		rate:        median(samples, func(s sample) float64 { return s.rate }),
		cpuMicros:   median(samples, func(s sample) float64 { return s.cpuMicros }),
		allocations: median(samples, func(s sample) float64 { return s.allocations }),
		rateRatio:   median(samples, func(s sample) float64 { return s.rateRatio }),
		cpuRatio:    median(samples, func(s sample) float64 { return s.cpuRatio }),
		p50:         median(samples, func(s sample) time.Duration { return s.p50 }),
		p99:         median(samples, func(s sample) time.Duration { return s.p99 }),
	}
}
