package bus

import (
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"pgregory.net/rapid"

	"github.com/warren/warren/internal/transport"
)

// jobsOf reads "x" as a finished delivery and "." as one that is not. Tags count from 1.
func jobsOf(states string) []*job {
	jobs := make([]*job, len(states))
	for i, state := range states {
		jobs[i] = &job{Delivery: &transport.Delivery{Tag: uint64(i) + 1}, finished: state == 'x'}
	}
	return jobs
}

func TestPlanAcks(t *testing.T) {
	for _, c := range []struct {
		open       string
		stragglers bool
		run        int
		singles    []uint64
	}{
		{"", true, 0, nil},
		{"xxx", false, 3, nil},
		{"xx.x", false, 2, nil},
		{"xx.x.x", true, 2, []uint64{4, 6}},
		{".xx", false, 0, nil},
		{".xx", true, 0, []uint64{2, 3}},
	} {
		if run, singles := planAcks(jobsOf(c.open), c.stragglers); run != c.run || !slices.Equal(singles, c.singles) {
			t.Errorf("planAcks(%q, %v) = %d, %v; want %d, %v", c.open, c.stragglers, run, singles, c.run, c.singles)
		}
	}
}

// ackLog is a consumer that keeps the broker's view of what is unacknowledged.
type ackLog struct {
	transport.Consumer
	open           []*job
	frames, faults int
}

func (l *ackLog) Ack(tag uint64, multiple bool) {
	l.frames++
	if !slices.ContainsFunc(l.open, func(j *job) bool { return j.Tag == tag }) {
		l.faults++ // the broker would close the channel
	}
	l.open = slices.DeleteFunc(l.open, func(j *job) bool {
		covered := j.Tag == tag || multiple && j.Tag < tag
		if covered && !j.finished {
			l.faults++
		}
		return covered
	})
}

func feedOf(deliveries, threshold int) (*feed, *ackLog, []*job) {
	jobs := jobsOf(string(make([]byte, deliveries)))
	log := &ackLog{open: slices.Clone(jobs)}
	return &feed{consumer: log, emptied: newSignal(), acks: acks{open: slices.Clone(jobs), threshold: threshold}}, log, jobs
}

func TestAcksCoverExactlyTheFinishedDeliveries(t *testing.T) {
	order := rapid.Permutation([]int{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15})
	for seed := range 300 {
		synctest.Test(t, func(t *testing.T) {
			f, log, jobs := feedOf(16, 1+seed%6)
			f.acks.eager = seed%5 == 0
			finished := order.Example(seed)[:seed%17]
			for _, i := range finished {
				f.finish(jobs[i])
				time.Sleep(time.Duration(i%3) * 2 * time.Millisecond)
			}
			time.Sleep(3 * ackLinger)
			synctest.Wait()
			if log.faults > 0 || len(log.open) != 16-len(finished) {
				t.Fatalf("after finishing %v: %d wrong acks, %d unacknowledged", finished, log.faults, len(log.open))
			}
		})
	}
}

func TestARunOfFinishedDeliveriesSharesOneAck(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, log, jobs := feedOf(1024, 256)
		for _, j := range jobs {
			f.finish(j)
		}
		if log.frames != 4 || len(log.open) != 0 {
			t.Fatalf("%d frames left %d unacknowledged, want 4 and none", log.frames, len(log.open))
		}
	})
}

func TestAWideWindowWaitsALittleForADelayedWorker(t *testing.T) {
	for delay, frames := range map[time.Duration]int{15 * time.Millisecond: 1, 30 * time.Millisecond: 100} {
		synctest.Test(t, func(t *testing.T) {
			f, log, jobs := feedOf(100, 25)
			f.wide = true
			for _, j := range jobs[1:] {
				f.finish(j)
			}
			time.Sleep(delay)
			f.finish(jobs[0])
			time.Sleep(2 * ackLinger)
			if f.unsettled() != 0 || log.frames != frames {
				t.Errorf("after %s: %d frames left %d unacknowledged, want %d and none", delay, log.frames, len(log.open), frames)
			}
		})
	}
}

func TestHeldAcksWaitForTheirRelease(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f, log, jobs := feedOf(4, 1)
		f.holdAcks()
		f.finish(jobs[0])
		time.Sleep(time.Second)
		if log.frames != 0 {
			t.Fatal("an ack went out while they were held")
		}
		if f.releaseAcks(); len(log.open) != 3 {
			t.Fatalf("%d unacknowledged after the release, want 3", len(log.open))
		}
	})
}
