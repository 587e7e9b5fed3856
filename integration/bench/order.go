package main

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/warren/warren/bus"
)

// Order is the message of every benchmark. Half of a large one is lines, and the rest text.
type Order struct {
	ID       string `json:"id"`
	Customer string `json:"customer"`
	SentAt   int64  `json:"sent_at"`
	Total    int    `json:"total"`
	Lines    []Line `json:"lines,omitempty"`
	Note     string `json:"note"`
}

// Line is one line of an order.
type Line struct {
	SKU      string  `json:"sku"`
	Quantity int     `json:"quantity"`
	Price    float64 `json:"price"`
}

// The names that Warren derives for Order, which the peers use too.
const (
	exchange   = "bench"
	routingKey = "bench.order"
	queue      = "bench/bench.order"
)

// orderOf returns an order whose JSON has size bytes.
func orderOf(size int) Order {
	random := rand.New(rand.NewPCG(1, uint64(size)))
	order := Order{ID: "0198c5e2-7b1a-7c3e-9f10-2a4b6c8d0e1f", Customer: "c-482913", SentAt: time.Now().UnixNano(), Total: 12990}
	const lineSize = 48
	for range (size - 256) / 2 / lineSize {
		order.Lines = append(order.Lines, Line{fmt.Sprintf("SKU-%06d", random.IntN(1e6)), 1 + random.IntN(9), float64(random.IntN(1e4)) / 100})
	}
	order.Note = strings.Repeat("leave it at the door ", size/20)[:size-len(must(json.Marshal(order)))]
	return order
}

// unmarshal gives the peers Warren's decoder, which is faster than encoding/json, so that only the clients differ.
var unmarshal = bus.JSON{}.Unmarshal

// A benchmark has no use for a run with a fault in it.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}
