package dotnet

import (
	"context"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/google/uuid"

	"github.com/warren/warren/bus"
	"github.com/warren/warren/naming"
)

// DShop returns config set up for a DShop estate. Give Service as the .NET service's entry assembly, and Namespace
// as its rabbitMq.namespace. It replaces Style and Codec, sets ClassicQueues and CatchForeignErrors, and adds
// publishing middleware; to change any of them, do so on the result.
func DShop(config bus.Config) bus.Config { return preset(config, naming.DShop, stampDShop) }

// DShopContext is DShop's CorrelationContext.
type DShopContext struct {
	// ID keys the operation's status.
	ID uuid.UUID `json:"id,omitzero"`
	// UserID picks the user who is told of it.
	UserID     uuid.UUID `json:"userId,omitzero"`
	ResourceID uuid.UUID `json:"resourceId,omitzero"`
	TraceID    string    `json:"traceId,omitzero"`
	// SpanContext is empty, or Jaeger's trace:span:parent:flags.
	SpanContext  string    `json:"spanContext,omitzero"`
	ConnectionID string    `json:"connectionId,omitzero"`
	Name         string    `json:"name,omitzero"`
	Origin       string    `json:"origin,omitzero"`
	Resource     string    `json:"resource,omitzero"`
	Culture      string    `json:"culture,omitzero"`
	Retries      int       `json:"retries,omitzero"`
	CreatedAt    time.Time `json:"createdAt,omitzero"`
}

func stampDShop(_ context.Context, m *bus.Message, text []byte, chosen bool) (err error) {
	switch {
	case text != nil:
		text, err = readableByDShop(text, chosen)
	case isGUID(m.CorrelationID):
		// With no id, unrelated operations would share one status.
		text = []byte(`{"id":"` + m.CorrelationID + `"}`)
	default:
		text = []byte("{}")
	}
	if err != nil {
		return fmt.Errorf("%s: %w", ContextHeader, err)
	}
	m.Headers[ContextHeader], m.Headers["sent"] = text, time.Now().UTC().Format("2006-01-02T15:04:05.0000000Z")
	return nil
}

// readableByDShop guards DShop's consumers, which leave a delivery unacknowledged if its context throws. A sound
// context is returned as it came. Of one that is not, a member that is null or empty is left out, which means the same.
// Any other bad member is an error if this service chose it, and is left out if it was only received.
func readableByDShop(text []byte, chosen bool) ([]byte, error) {
	s, kept, sound := scan(text), append(make(output, 0, len(text)), '{'), true
	if s.peek() != '{' {
		return nil, fmt.Errorf("%.40q is not a JSON object: mend its sender, or replace it with dotnet.WithContext", text)
	}
	s.members(func(key, name []byte) {
		token := s.skip()
		value, quoted := string(token), len(token) > 0 && token[0] == '"'
		if quoted {
			value = string(unquote(token))
		}
		want := dshopWants(string(name), value, quoted)
		if want == "" {
			kept.key(key)
			kept.add(token...)
			return
		}
		sound = false
		if chosen && value != "" && string(token) != "null" {
			s.fail(fmt.Errorf("member %s is %.60s, which DShop cannot read: give %s, or leave it out", key, token, want))
		}
	})
	if sound {
		return text, s.err
	}
	return append(kept, '}'), s.err
}

var jaegerContext = regexp.MustCompile(`^[[:xdigit:]]{1,32}(:[[:xdigit:]]{1,16}){2}:[[:xdigit:]]{1,2}$`)

// dshopWants says what a member of the context should be, or "" if it is fine.
func dshopWants(name, value string, quoted bool) string {
	switch strings.ToLower(name) {
	case "id", "userid", "resourceid":
		if !quoted || !isGUID(value) {
			return "a Guid"
		}
	case "spancontext":
		if value != "" && (quoted || value != "null") && !jaegerContext.MatchString(value) {
			return "Jaeger's trace:span:parent:flags"
		}
	case "retries":
		if _, err := strconv.ParseInt(value, 10, 32); err != nil {
			return "an integer"
		}
	case "createdat":
		if new(time.Time).UnmarshalJSON(withZone([]byte(`"`+value+`"`))) != nil {
			return "an ISO 8601 date and time"
		}
	case "traceid", "connectionid", "name", "origin", "resource", "culture":
		if !quoted && strings.ContainsAny(value, "{[") {
			return "a string"
		}
	}
	return ""
}

// isGUID takes the forms that both .NET and package uuid do, which leaves out urn:uuid.
func isGUID(text string) bool { return len(text) <= len("{}")+36 && uuid.Validate(text) == nil }
