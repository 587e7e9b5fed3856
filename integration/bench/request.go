package main

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/google/uuid"
	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/warren/warren/bus"
)

func requests(runs int) string {
	order := orderOf(256)
	var lines []string
	for _, callers := range []int{1000, 1} {
		results := interleave(2, runs, func(i int) sample {
			return inVhost(func(url string) sample {
				call, stop := []func(string) (func(*Order), func()){warrenCalls, bareCalls}[i](url)
				defer stop()
				call(&order)
				settle()
				m := startMeter()
				return m.stop(repeat(callers, time.Second, func() { call(&order) }))
			})
		})
		lines = append(lines, fmt.Sprintf("%d callers make %.0f calls a second, %.2f times bare amqp091-go's %.0f",
			callers, results[0].rate, results[1].rateRatio, results[1].rate))
	}
	return strings.Join(lines, "; ")
}

func warrenCalls(url string) (call func(*Order), stop func()) {
	responder, caller := newBus(url), newBus(url)
	check(bus.Respond(responder, func(_ context.Context, order *Order) (*Order, error) { return order, nil }))
	check(responder.Start(context.Background()))
	return func(order *Order) { must(bus.Request[*Order](context.Background(), caller, order)) },
		func() { warren{caller}.close(); warren{responder}.close() }
}

// bareCalls is the usual direct reply-to, at its cheapest: a classic queue, transient messages and no confirms.
func bareCalls(url string) (call func(*Order), stop func()) {
	const replyTo = "amq.rabbitmq.reply-to"
	responding, calling := must(amqp.Dial(url)), must(amqp.Dial(url))
	server, caller := must(responding.Channel()), must(calling.Channel())
	check(server.ExchangeDeclare(exchange, "topic", true, false, false, false, nil))
	must(server.QueueDeclare(queue, true, true, false, false, nil))
	check(server.QueueBind(queue, routingKey, exchange, false, nil))
	check(server.Qos(tunedPrefetch, 0, false))
	incoming := must(server.Consume(queue, "", false, false, false, false, nil))
	var running sync.WaitGroup
	for range tunedWorkers {
		running.Go(func() {
			for request := range incoming {
				var order Order
				check(unmarshal(request.Body, &order))
				check(server.Publish("", request.ReplyTo, false, false, amqp.Publishing{CorrelationId: request.CorrelationId, Body: must(json.Marshal(&order))}))
				_ = request.Ack(false) // fails only once the run is over
			}
		})
	}
	var mu sync.Mutex
	waiting := map[string]chan []byte{}
	replies := must(caller.Consume(replyTo, "", true, false, false, false, nil))
	running.Go(func() {
		for reply := range replies {
			mu.Lock()
			waiting[reply.CorrelationId] <- reply.Body
			delete(waiting, reply.CorrelationId)
			mu.Unlock()
		}
	})
	call = func(order *Order) {
		id, answer := uuid.NewString(), make(chan []byte, 1)
		mu.Lock()
		waiting[id] = answer
		mu.Unlock()
		check(caller.Publish(exchange, routingKey, false, false, amqp.Publishing{CorrelationId: id, ReplyTo: replyTo, Body: must(json.Marshal(order))}))
		check(unmarshal(<-answer, new(Order)))
	}
	return call, func() {
		check(calling.Close())
		check(responding.Close())
		running.Wait()
	}
}
