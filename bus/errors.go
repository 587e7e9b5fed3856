package bus

import (
	"errors"
	"fmt"

	"github.com/warren/warren/internal/transport"
)

// Every failure of the bus to publish matches one of these three, which tell whether the message may have arrived.
var (
	// ErrNotSent means that no queue has the message. Sending it again makes no duplicate.
	ErrNotSent = errors.New("not sent")
	// ErrUnconfirmed means that the message may have arrived. Send it again under the same [MessageID].
	ErrUnconfirmed = errors.New("not confirmed, and may have arrived")
	// ErrUnroutable means that no queue is bound for a command or a request.
	ErrUnroutable = errors.New("no queue is bound for it")
)

// Causes that an error may also match.
var (
	// ErrTooLarge means that a body or its headers are over the bus's limit or the broker's.
	ErrTooLarge = transport.ErrTooLarge
	// ErrClosed means that the bus was closed.
	ErrClosed = errors.New("the bus is closed")
)

// ConflictError tells that a queue or an exchange exists with another definition than the plan's. Its string
// fields are Entity ("queue" or "exchange"), Name, Argument, Have (the broker's value) and Want.
type ConflictError = transport.ConflictError

// BatchError is the error of [PublishAll]. The events that it does not list were published.
type BatchError struct {
	// Failed is in the order of the batch.
	Failed []FailedEvent
	Total  int
}

// FailedEvent is one event of a batch that was not published.
type FailedEvent struct {
	Index int
	// ID is for sending the event again after [ErrUnconfirmed].
	ID  string
	Err error
}

func (e *BatchError) Error() string {
	return fmt.Sprintf("bus: %d of %d events failed; the first, at index %d: %v", len(e.Failed), e.Total, e.Failed[0].Index, e.Failed[0].Err)
}

// Unwrap returns each event's error.
func (e *BatchError) Unwrap() []error {
	errs := make([]error, len(e.Failed))
	for i, failed := range e.Failed {
		errs[i] = failed.Err
	}
	return errs
}

// RemoteError is a responder's error, as the caller of [Request] gets it.
type RemoteError struct {
	Service string
	Message string
}

func (e *RemoteError) Error() string { return fmt.Sprintf("%s answered: %s", e.Service, e.Message) }

// lasting reports whether trying again cannot help until somebody changes the broker or the program.
func lasting(err error) bool {
	_, conflict := errors.AsType[*ConflictError](err)
	return conflict || errors.Is(err, transport.ErrForbidden) || errors.Is(err, ErrTooLarge)
}

// publishError says what failed and whether it may have arrived.
func publishError(name string, outcome, cause error) error {
	return fmt.Errorf("bus: %s: %w: %w", name, outcome, cause)
}
