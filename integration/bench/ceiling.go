package main

// ceiling is no peer: it decodes nothing and keeps no promise. It shows how fast the broker and amqp091-go alone can drain a queue.
type ceiling struct{ *bare }

func openCeiling(url string) client { return ceiling{openBare(url).(*bare)} }

func (c ceiling) consume(handle func(*Order)) {
	const window, ackEvery = 2000, 100
	deliveries := c.deliveries(window)
	c.workers.Go(func() {
		for delivery := range deliveries {
			handle(nil)
			if delivery.DeliveryTag%ackEvery == 0 {
				_ = delivery.Ack(true) // fails only once the run is over
			}
		}
	})
}
