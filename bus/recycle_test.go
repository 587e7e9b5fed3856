package bus_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/bus/bustest"
)

type Noted struct {
	Text   string
	Weight float64
}

// notes are all different, and from a few bytes to many thousands.
func notes(author, count int) []Noted {
	all := make([]Noted, count)
	for i := range all {
		all[i].Text = strings.Repeat(fmt.Sprintf("<%d&%d>\n", author, i), 1+i%7*i%5*200)
	}
	return all
}

func jsonOf(t *testing.T, all []Noted) (bodies []string) {
	t.Helper()
	for _, note := range all {
		body, err := json.Marshal(note)
		if err != nil {
			t.Fatal(err)
		}
		bodies = append(bodies, string(body))
	}
	return bodies
}

func TestAPublishCarriesNothingOfAnEarlierOne(t *testing.T) {
	var mu sync.Mutex
	var got []string
	record := func(next bus.Handler) bus.Handler {
		return func(ctx context.Context, m *bus.Message) error {
			if marked := m.Headers["marked"] != nil; marked != (m.CorrelationID == "marked") || marked != (m.Value.(*Noted).Weight == 1) {
				t.Errorf("%.40s came with the headers %v and the correlation id %q", m.Body, m.Headers, m.CorrelationID)
			}
			mu.Lock()
			defer mu.Unlock()
			got = append(got, string(m.Body))
			return next(ctx, m)
		}
	}
	broker := bustest.New(t)
	b := broker.Start(bus.Config{Service: "notes"}, func(b *bus.Bus) error {
		return bus.Subscribe(b, func(context.Context, Noted) error { return nil }, bus.Use(record))
	})

	var want []string
	var authors sync.WaitGroup
	for author := range 4 {
		all := notes(author, 80)
		batch, singles := all[:40], all[40:]
		for i := range batch {
			batch[i].Weight = 1
		}
		want = append(want, jsonOf(t, all)...)
		authors.Go(func() {
			err := bus.PublishAll(t.Context(), b, batch, bus.Header("marked", true), bus.CorrelationID("marked"))
			for _, note := range singles {
				if unfit := (Noted{note.Text, math.NaN()}); !errors.Is(b.Publish(t.Context(), unfit), bus.ErrNotSent) {
					t.Error("a note that JSON cannot hold was not refused")
				}
				err = errors.Join(err, b.Publish(t.Context(), note))
			}
			if err != nil {
				t.Error(err)
			}
		})
	}
	authors.Wait()
	broker.WaitIdle()
	if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want))) {
		t.Errorf("the %d bodies that came are not json.Marshal's of the %d notes", len(got), len(want))
	}
}

func TestMiddlewareMayKeepAPublishedMessage(t *testing.T) {
	var kept []*bus.Message
	keep := func(next bus.Handler) bus.Handler {
		return func(ctx context.Context, m *bus.Message) error {
			kept = append(kept, m)
			return next(ctx, m)
		}
	}
	b := bustest.New(t).Start(bus.Config{Service: "notes", PublishMiddleware: []bus.Middleware{keep}}, func(b *bus.Bus) error {
		return bus.Publishes[Noted](b, bus.DropUnrouted())
	})
	all := notes(0, 20)
	for _, note := range all {
		if err := b.Publish(t.Context(), note); err != nil {
			t.Fatal(err)
		}
	}
	for i, want := range jsonOf(t, all) {
		if got := string(kept[i].Body); got != want {
			t.Errorf("message %d now holds %.40q, want %.40q", i, got, want)
		}
	}
}
