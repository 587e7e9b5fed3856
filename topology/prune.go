package topology

import (
	"fmt"
	"slices"
)

// Verdict tells whether a left-over queue may be deleted.
type Verdict struct {
	LeftQueue
	// Keep is the reason why it must stay, or empty.
	Keep string
}

// KeptForWorkQueue is the reason why an empty error queue stays.
const KeptForWorkQueue = "its work queue stays"

// InUse tells why q must stay for its own sake, or is empty.
func (q LeftQueue) InUse() string {
	switch {
	case q.Load == nil:
		return "it has not been counted"
	case q.Type == "stream":
		return "it is a stream, whose messages cannot be counted"
	case q.Load.Consumers > 0:
		return fmt.Sprintf("it has consumers (%d)", q.Load.Consumers)
	case max(q.Load.Messages, q.Load.Stuck) > 0:
		return fmt.Sprintf("it holds messages (%d)", max(q.Load.Messages, q.Load.Stuck))
	}
	return ""
}

// Prunable judges left-over queues by their loads. Beside those that are in use it keeps
// the plumbing that they need, since an older release may still be running.
func Prunable(left []LeftQueue) []Verdict {
	stays, running := set{}, set{}
	for _, q := range left {
		stays[q.Name] = q.InUse() != ""
		for _, service := range q.Services {
			running[service] = running[service] || q.Load != nil && q.Load.Consumers > 0
		}
	}
	return project(left, func(q LeftQueue) Verdict {
		switch {
		case stays[q.Name]:
			return Verdict{q, q.InUse()}
		case stays[q.Serves]:
			return Verdict{q, KeptForWorkQueue}
		case q.Role == RoleRetry && slices.ContainsFunc(q.Services, func(service string) bool { return running[service] }):
			return Verdict{q, "an older release is still running"}
		}
		return Verdict{LeftQueue: q}
	})
}
