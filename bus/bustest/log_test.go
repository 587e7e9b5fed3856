package bustest

import (
	"io"
	"log/slog"
	"strings"
	"testing"
)

type overheard struct {
	testing.TB
	log *strings.Builder
}

func (o overheard) Output() io.Writer { return o.log }

func TestLoggingEndsWithTheTest(t *testing.T) {
	var logger *slog.Logger
	var log strings.Builder
	t.Run("the test", func(t *testing.T) {
		logger = New(overheard{t, &log}).logger
		logger.Warn("in time")
	})
	logger.Warn("too late")
	if got := log.String(); !strings.Contains(got, "in time") || strings.Contains(got, "too late") {
		t.Errorf("the test's log is %q, want only what came in time", got)
	}
}
