package limit

import (
	"errors"
	"fmt"
	"reflect"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/retry"
)

// Key tells which key a message is limited under. With a nil Key, all messages share the key "".
type Key func(*bus.Message) (string, error)

// By takes the key from the message's value. T is the subscription's type, or a pointer to it.
func By[T any](key func(T) string) Key {
	return func(m *bus.Message) (string, error) {
		if key == nil {
			return "", retry.Permanent(errors.New("limit: By has a nil function: for one key, give Middleware nil"))
		}
		switch value := m.Value.(type) {
		case *T:
			return key(*value), nil
		case T:
			return key(value), nil
		}
		return "", retry.Permanent(fmt.Errorf("limit: By has a function for %s: give one for %T", reflect.TypeFor[T](), m.Value))
	}
}

func (k Key) of(m *bus.Message) (string, error) {
	if k == nil {
		return "", nil
	}
	return k(m)
}
