package faults

import (
	"context"
	"fmt"
	"runtime/pprof"
	"strconv"
	"strings"
	"testing"

	"github.com/warren/warren/integration/harness"
	"github.com/warren/warren/integration/rig"
)

// counted runs start with a profile label, which all goroutines that descend from it inherit.
// That tells one test's goroutines from those of the tests beside it.
func counted(t *testing.T, start func()) {
	pprof.Do(context.Background(), pprof.Labels("test", t.Name()), func(context.Context) { start() })
}

// awaitGoroutines waits until at most limit goroutines descend from counted.
func awaitGoroutines(t *testing.T, limit int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if n, stacks := goroutines(t); n > limit {
			return fmt.Errorf("%d goroutines, want at most %d:\n%s", n, limit, stacks)
		}
		return nil
	})
}

func goroutines(t *testing.T) (n int, stacks string) {
	t.Helper()
	var profile strings.Builder
	rig.Must(t, pprof.Lookup("goroutine").WriteTo(&profile, 1))
	_, groups, _ := strings.Cut(profile.String(), "\n")
	for group := range strings.SplitSeq(groups, "\n\n") {
		if strings.Contains(group, strconv.Quote(t.Name())) {
			count, err := strconv.Atoi(strings.Fields(group)[0])
			rig.Must(t, err)
			n, stacks = n+count, stacks+group+"\n"
		}
	}
	return n, stacks
}
