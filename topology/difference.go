package topology

import (
	"fmt"
	"reflect"
)

// Difference is one setting on which two definitions of an entity disagree. "none" stands for no value.
type Difference struct {
	Setting string `json:"setting"`
	Have    string `json:"have"`
	Want    string `json:"want"`
}

// The arguments that RabbitMQ compares when a queue is declared again. It ignores any others.
var comparedArguments = []string{
	"x-dead-letter-exchange", "x-dead-letter-routing-key", "x-dead-letter-strategy", "x-delivery-limit", "x-expires",
	"x-max-age", "x-max-in-memory-bytes", "x-max-in-memory-length", "x-max-length", "x-max-length-bytes", "x-max-priority",
	"x-message-ttl", "x-overflow", "x-queue-leader-locator", "x-queue-master-locator", "x-queue-mode", "x-queue-version",
	"x-quorum-initial-group-size", "x-single-active-consumer",
}

// differencesFrom lists what would make the broker refuse to declare q, if it held have.
func (q Queue) differencesFrom(have Queue) (found []Difference) {
	found = differ(found, "x-queue-type", have.queueType(), q.queueType())
	found = differ(found, "durable", have.Durable, q.Durable)
	found = differ(found, "auto_delete", have.AutoDelete, q.AutoDelete)
	found = differ(found, "exclusive", have.Exclusive, q.Exclusive)
	for _, name := range comparedArguments {
		found = differ(found, name, have.Arguments[name], q.Arguments[name])
	}
	return found
}

func (x Exchange) differencesFrom(have Exchange) (found []Difference) {
	found = differ(found, "type", have.Type, x.Type)
	found = differ(found, "durable", have.Durable, x.Durable)
	found = differ(found, "auto_delete", have.AutoDelete, x.AutoDelete)
	found = differ(found, "internal", have.Internal, x.Internal)
	return differ(found, "alternate-exchange", have.Arguments["alternate-exchange"], x.Arguments["alternate-exchange"])
}

func differ(found []Difference, setting string, have, want any) []Difference {
	if reflect.DeepEqual(have, want) {
		return found
	}
	d := Difference{setting, valueInWords(have), valueInWords(want)}
	if d.Have == d.Want { // a number against the same digits as text
		d.Have, d.Want = fmt.Sprintf("%#v", have), fmt.Sprintf("%#v", want)
	}
	return append(found, d)
}

func valueInWords(value any) string {
	switch value {
	case nil:
		return "none"
	case "":
		return `""`
	}
	return fmt.Sprint(value)
}
