package naming

import (
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/iancoleman/strcase"
)

// Style holds one function for each naming rule. A nil field keeps the default
// rule, so the zero Style is the default style. Rules must be pure and safe
// for concurrent use. What they return is checked with [Check].
type Style struct {
	// SanitizeNamespace cleans the application's namespace and each message's.
	// If it returns "", "app" stands in.
	SanitizeNamespace func(raw string) string
	// SanitizeService cleans the service's name. If it returns "", "app" stands in.
	SanitizeService func(raw string) string
	// PrefixService ties a service to a namespace that was given explicitly.
	// Default: "<namespace>.<service>", unless the service holds the namespace
	// as a whole part.
	PrefixService func(namespace, service string) string
	// TypeName turns a Go identifier into a wire name. A generic type's
	// identifiers are turned one by one and joined with "_". Default: snake case.
	TypeName func(identifier string) string

	// Exchange names a message's exchange. Default: the namespace.
	Exchange func(namespace, name string) string
	// RoutingKey names a message. Default: "<namespace>.<name>".
	RoutingKey func(namespace, name string) string
	// WireFormat keeps versions and codecs apart; version is at least 1, and
	// codec is "" for JSON. Default: "<routingKey>[.v<version>][.<codec>]".
	WireFormat func(routingKey string, version int, codec string) string
	// Queue names a subscription's queue; group may be "".
	// Default: "<service>/[<group>/]<routingKey>".
	Queue func(service, group, exchange, routingKey string) string
	// ErrorQueue defaults to "<queue>.error".
	ErrorQueue func(queue string) string
	// RetryQueue defaults to "<namespace>.retry_for_<exchange, dots as _>_in_<ms>_ms".
	// Each delay needs a name of its own.
	RetryQueue func(namespace, exchange string, delay time.Duration) string

	// RetryExchange defaults to "<namespace>.retry".
	RetryExchange func(namespace string) string
	// ErrorExchange defaults to "<namespace>.error".
	ErrorExchange func(namespace string) string
	// RequeueExchange defaults to "<namespace>.requeue".
	RequeueExchange func(namespace string) string
	// Orphaned defaults to "<namespace>.orphaned".
	Orphaned func(namespace string) string
	// UnroutedQueue defaults to "<namespace>.unrouted".
	UnroutedQueue func(namespace string) string
	// TopologyQueue defaults to "<service>/topology". topodump finds the
	// manifest only under a name that ends in "topology".
	TopologyQueue func(service string) string
}

func (s Style) withDefaults() Style {
	for _, rule := range []struct {
		field    *func(string) string
		fallback func(string) string
	}{
		{&s.SanitizeNamespace, sanitizeNamespace},
		{&s.SanitizeService, sanitizeService},
		{&s.TypeName, snake},
		{&s.ErrorQueue, suffix(".error")},
		{&s.RetryExchange, suffix(".retry")},
		{&s.ErrorExchange, suffix(".error")},
		{&s.RequeueExchange, suffix(".requeue")},
		{&s.Orphaned, suffix(".orphaned")},
		{&s.UnroutedQueue, suffix(".unrouted")},
		{&s.TopologyQueue, suffix("/topology")},
	} {
		if *rule.field == nil {
			*rule.field = rule.fallback
		}
	}
	if s.PrefixService == nil {
		s.PrefixService = prefixService
	}
	if s.Exchange == nil {
		s.Exchange = func(namespace, _ string) string { return namespace }
	}
	if s.RoutingKey == nil {
		s.RoutingKey = func(namespace, name string) string { return namespace + "." + name }
	}
	if s.WireFormat == nil {
		s.WireFormat = wireFormat
	}
	if s.Queue == nil {
		s.Queue = func(service, group, _, routingKey string) string { return queuePath(service, group, routingKey) }
	}
	if s.RetryQueue == nil {
		s.RetryQueue = retryQueue
	}
	return s
}

var (
	outsideNamespace = regexp.MustCompile(`[^a-zA-Z0-9_-]+`)
	outsideService   = regexp.MustCompile(`[^a-zA-Z0-9_.-]+`)
	splitDigit       = regexp.MustCompile(`_([0-9])`)
)

func sanitizeNamespace(raw string) string { return sanitize(raw, outsideNamespace) }

func sanitizeService(raw string) string { return sanitize(raw, outsideService) }

func sanitize(raw string, outside *regexp.Regexp) string {
	return strings.ToLower(strings.Trim(outside.ReplaceAllString(raw, "-"), "-"))
}

// snake relies on ToSnake alone, which, unlike ToCamel, never reads strcase's
// global acronyms.
func snake(identifier string) string {
	return strings.ToLower(splitDigit.ReplaceAllString(strcase.ToSnake(identifier), "$1"))
}

func prefixService(namespace, service string) string {
	dashed := strings.NewReplacer(".", "-", "_", "-")
	if strings.Contains("-"+dashed.Replace(service)+"-", "-"+dashed.Replace(namespace)+"-") {
		return service
	}
	return namespace + "." + service
}

func wireFormat(routingKey string, version int, codec string) string {
	if version > 1 {
		routingKey += ".v" + strconv.Itoa(version)
	}
	if codec != "" {
		routingKey += "." + codec
	}
	return routingKey
}

func queuePath(service, group, message string) string {
	if group == "" {
		return service + "/" + message
	}
	return service + "/" + group + "/" + message
}

func retryQueue(namespace, exchange string, delay time.Duration) string {
	return namespace + ".retry_for_" + strings.ReplaceAll(exchange, ".", "_") +
		"_in_" + strconv.FormatInt(delay.Milliseconds(), 10) + "_ms"
}

func suffix(end string) func(string) string {
	return func(name string) string { return name + end }
}
