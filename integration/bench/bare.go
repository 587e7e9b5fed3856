package main

import (
	"encoding/json"
	"errors"
	"sync"

	"github.com/google/uuid"
	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	tunedPrefetch = 256
	tunedWorkers  = 16
)

// bare is amqp091-go tuned by hand: a connection for each direction, deferred confirms, a wide prefetch and a pool of workers.
type bare struct {
	url                   string
	publishing, consuming *amqp.Connection
	channel               *amqp.Channel
	workers               sync.WaitGroup
}

// prepareBare declares a plain quorum queue, which is the peers' cheapest.
func prepareBare(url string) {
	conn := must(amqp.Dial(url))
	channel := must(conn.Channel())
	check(channel.ExchangeDeclare(exchange, "topic", true, false, false, false, nil))
	must(channel.QueueDeclare(queue, true, false, false, false, amqp.Table{"x-queue-type": "quorum"}))
	check(channel.QueueBind(queue, routingKey, exchange, false, nil))
	check(conn.Close())
}

func openBare(url string) client {
	b := &bare{url: url, publishing: must(amqp.Dial(url))}
	b.channel = must(b.publishing.Channel())
	check(b.channel.Confirm(false))
	return b
}

func (b *bare) deliveries(prefetch int) <-chan amqp.Delivery {
	b.consuming = must(amqp.Dial(b.url))
	channel := must(b.consuming.Channel())
	check(channel.Qos(prefetch, 0, false))
	return must(channel.Consume(queue, "", false, false, false, false, nil))
}

func (b *bare) consume(handle func(*Order)) {
	deliveries := b.deliveries(tunedPrefetch)
	for range tunedWorkers {
		b.workers.Go(func() {
			for delivery := range deliveries {
				var order Order
				check(unmarshal(delivery.Body, &order))
				handle(&order)
				_ = delivery.Ack(false) // fails only once the run is over
			}
		})
	}
}

func (b *bare) write(body []byte) *amqp.DeferredConfirmation {
	return must(b.channel.PublishWithDeferredConfirm(exchange, routingKey, false, false, amqp.Publishing{
		MessageId: uuid.NewString(), ContentType: "application/json", DeliveryMode: amqp.Persistent, Body: body,
	}))
}

func await(confirms ...*amqp.DeferredConfirmation) {
	for _, confirm := range confirms {
		if !confirm.Wait() {
			check(errors.New("a publish was not confirmed"))
		}
	}
}

func (b *bare) publish(order *Order) { await(b.write(must(json.Marshal(order)))) }

func (b *bare) publishAll(orders []Order) {
	confirms := make([]*amqp.DeferredConfirmation, len(orders))
	for i := range orders {
		confirms[i] = b.write(must(json.Marshal(&orders[i])))
	}
	await(confirms...)
}

func (b *bare) close() {
	check(b.publishing.Close())
	if b.consuming != nil {
		check(b.consuming.Close())
	}
	b.workers.Wait()
}

// fill gives every client the same backlog.
func fill(url string, order Order, count int) {
	b, body := openBare(url).(*bare), must(json.Marshal(order))
	defer b.close()
	step := max(1, min(2000, (16<<20)/len(body)))
	for ; count > 0; count -= step {
		confirms := make([]*amqp.DeferredConfirmation, min(step, count))
		for i := range confirms {
			confirms[i] = b.write(body)
		}
		await(confirms...)
	}
}
