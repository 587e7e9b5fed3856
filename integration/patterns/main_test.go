// Package patterns_test tests requests, rejections, broadcasts, order, renames and health on a real broker.
package patterns_test

import (
	"context"
	"testing"

	"github.com/warren/warren/integration/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

func ignore[T any](context.Context, T) error { return nil }
