package bustest

import (
	"io"
	"sync"
	"testing"
)

// testLog writes to a test's log until the test ends, when a write would panic. A goroutine that
// Close does not wait for, such as a cache's after a failed change, may still have something to say.
type testLog struct {
	mu  sync.Mutex
	out io.Writer
}

func newTestLog(t testing.TB) *testLog {
	l := &testLog{out: t.Output()}
	t.Cleanup(func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.out = io.Discard
	})
	return l
}

func (l *testLog) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.out.Write(p)
}
