package main

import (
	"context"
	"encoding/json"
	"sync"

	"github.com/ThreeDotsLabs/watermill"
	"github.com/ThreeDotsLabs/watermill-amqp/v3/pkg/amqp"
	"github.com/ThreeDotsLabs/watermill/message"
)

type mill struct {
	config      amqp.Config
	subscribers int
	publisher   *amqp.Publisher
	subscriber  *amqp.Subscriber
	workers     sync.WaitGroup
}

// openWatermill has the library's defaults, plus confirms.
func openWatermill(url string) client { return newMill(millConfig(url), 1) }

// openTunedWatermill subscribes several times, since each subscription handles one message at a time.
func openTunedWatermill(url string) client {
	config := millConfig(url)
	config.Publish.ChannelPoolSize, config.Consume.Qos.PrefetchCount = 64, tunedPrefetch
	return newMill(config, tunedWorkers)
}

func millConfig(url string) amqp.Config {
	config := amqp.NewDurablePubSubConfig(url, amqp.GenerateQueueNameConstant(queue))
	key := func(string) string { return routingKey }
	config.Exchange.Type, config.QueueBind.GenerateRoutingKey, config.Publish.GenerateRoutingKey = "topic", key, key
	config.Queue.Arguments = map[string]any{"x-queue-type": "quorum"}
	config.Publish.ConfirmDelivery = true
	return config
}

func newMill(config amqp.Config, subscribers int) *mill {
	return &mill{config: config, subscribers: subscribers, publisher: must(amqp.NewPublisher(config, watermill.NopLogger{}))}
}

func (m *mill) consume(handle func(*Order)) {
	m.subscriber = must(amqp.NewSubscriber(m.config, watermill.NopLogger{}))
	for range m.subscribers {
		// Each is read at once: timing starts with the first message, and would miss all that was prefetched before it.
		stream := must(m.subscriber.Subscribe(context.Background(), exchange))
		m.workers.Go(func() {
			for msg := range stream {
				var order Order
				check(unmarshal(msg.Payload, &order))
				handle(&order)
				msg.Ack()
			}
		})
	}
}

func millMessage(order *Order) *message.Message {
	return message.NewMessage(watermill.NewUUID(), must(json.Marshal(order)))
}

func (m *mill) publish(order *Order) { check(m.publisher.Publish(exchange, millMessage(order))) }

func (m *mill) publishAll(orders []Order) {
	messages := make([]*message.Message, len(orders))
	for i := range orders {
		messages[i] = millMessage(&orders[i])
	}
	check(m.publisher.Publish(exchange, messages...))
}

func (m *mill) close() {
	check(m.publisher.Close())
	if m.subscriber != nil {
		check(m.subscriber.Close())
	}
	m.workers.Wait()
}
