package bus

import (
	"slices"
	"time"
)

// ackLinger is how long a finished delivery waits for others to share its ack.
const ackLinger = 5 * time.Millisecond

// widePatience is how many more lingers a wide window gives its first delivery before it counts as stuck.
// A worker that only waits for a CPU is back by then, and single acks double the broker's work.
const widePatience = 3

// costlySingles is how many single acks behind one stuck delivery are worth a new channel.
const costlySingles = 2000

// acks is a feed's record of what the broker still waits to hear of.
type acks struct {
	open     []*job // in tag order
	finished int    // how many of those are finished
	// threshold is how many finished deliveries are worth an ack at once. In a window
	// that is eager, or behind one that is stuck, they do not wait for those before them.
	threshold int
	eager     bool
	stuck     uint64 // the tag that has been first in line for too long
	first     uint64 // the tag that was first at the last linger
	waited    int    // for how many whole lingers
	// held keeps all acks back, so that the window fills.
	held bool

	timer     *time.Timer
	lingering bool
	singles   int // acks sent singly since the tuner last looked
}

// planAcks counts the run of finished deliveries that one ack covers and, if asked, lists the finished ones behind it.
func planAcks(open []*job, stragglers bool) (run int, singles []uint64) {
	for run < len(open) && open[run].finished {
		run++
	}
	if stragglers {
		for _, j := range open[run:] {
			if j.finished {
				singles = append(singles, j.Tag)
			}
		}
	}
	return run, singles
}

// finish acknowledges a delivery, now or within a few milliseconds.
func (f *feed) finish(j *job) {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := &f.acks
	if len(a.open) == 0 {
		return // the feed has closed
	}
	j.finished = true
	a.finished++
	f.heldBytes -= len(j.Body)
	if a.finished >= a.threshold {
		f.flush(a.eager || a.open[0].Tag == a.stuck)
	}
	f.linger()
}

func (f *feed) linger() {
	a := &f.acks
	if a.finished == 0 || a.lingering || a.held {
		return
	}
	if a.lingering = true; a.timer == nil {
		a.timer = time.AfterFunc(ackLinger, f.endLinger)
	} else {
		a.timer.Reset(ackLinger)
	}
}

func (f *feed) endLinger() {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := &f.acks
	if a.lingering = false; len(a.open) == 0 {
		return
	}
	if a.open[0].Tag == a.first {
		if a.waited++; !f.wide || a.waited > widePatience {
			a.stuck = a.first
		}
	}
	if f.flush(a.eager || a.open[0].Tag == a.stuck); len(a.open) > 0 && a.first != a.open[0].Tag {
		a.first, a.waited = a.open[0].Tag, 0
	}
	f.linger()
}

func (f *feed) flush(stragglers bool) {
	a := &f.acks
	if a.held {
		return
	}
	run, singles := planAcks(a.open, stragglers)
	if run > 0 {
		f.consumer.Ack(a.open[run-1].Tag, run > 1)
		a.open = slices.Delete(a.open, 0, run)
	}
	for _, tag := range singles {
		f.consumer.Ack(tag, false)
	}
	if len(singles) > 0 {
		a.open = slices.DeleteFunc(a.open, func(j *job) bool { return j.finished })
	}
	a.finished -= run + len(singles)
	if a.singles += len(singles); f.wide && len(singles) > 0 && a.singles >= costlySingles {
		f.sub.activity.poke()
	}
	f.noteIfEmpty()
}

func (f *feed) noteIfEmpty() {
	if len(f.acks.open) == 0 {
		f.emptied.poke()
	}
}

// requeue gives deliveries back to the queue; reject makes the broker park one.
func (f *feed) requeue(jobs []*job) { f.refuse(jobs, f.consumer.Requeue) }
func (f *feed) reject(j *job)       { f.refuse([]*job{j}, f.consumer.Reject) }

func (f *feed) refuse(jobs []*job, send func(tag uint64)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	refused := make(map[*job]bool, len(jobs))
	for _, j := range jobs {
		send(j.Tag)
		refused[j] = true
		f.heldBytes -= len(j.Body)
	}
	f.acks.open = slices.DeleteFunc(f.acks.open, func(j *job) bool { return refused[j] })
	f.noteIfEmpty()
}

// holdAcks lets the window fill, and reports whether it is full already.
func (f *feed) holdAcks() (full bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.acks.held = true
	select {
	case <-f.filled:
	default:
	}
	return len(f.acks.open) >= f.window
}

func (f *feed) releaseAcks() {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.acks.held = false
	f.flush(f.acks.eager)
	f.linger()
}

func (f *feed) unsettled() int {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.acks.open)
}

// flushForGood sends the last acks.
func (f *feed) flushForGood() {
	f.mu.Lock()
	defer f.mu.Unlock()
	a := &f.acks
	a.held = false
	f.flush(true)
	a.open, a.finished, a.held = nil, 0, true
	if a.timer != nil {
		a.timer.Stop()
	}
}
