// Package bus publishes and handles typed messages on RabbitMQ. It derives every name from the
// message's Go type and the service's name, and declares what it needs when it needs it.
//
// # Running a service
//
// [New] checks a [Config] and does no I/O. Register handlers with [Subscribe], then call [Bus.Run], or
// [Bus.Start] and [Bus.Close]. The bus reconnects by itself, for ever; [Bus.Health] tells how it stands.
//
// # Publishing
//
// [Bus.Publish] is for events, [Bus.Send] for commands, and [PublishAll] for many events at once. Nil means
// that the broker has the message safely. Any other result matches [ErrNotSent], [ErrUnconfirmed] or [ErrUnroutable].
//
// # Handling
//
// Delivery is at least once. A handler steers by its result: nil acknowledges, an error is retried after the
// delays of the [Retry] policy and then parked, [retry.Permanent] parks at once, and [Reject] answers with an
// event. [MetaFrom] gives the ids, the attempt and the headers. A publish made with the handler's context
// inherits its correlation id and its tenant ([WithTenant]).
//
// # Other patterns
//
// [Request] and [Respond] make calls. [Broadcast] reaches every replica, [OrderedBy] keeps each key
// in order, and [Formerly] carries a subscription through a rename or a new version.
//
// # Seeing the topology
//
// [Bus.Topology] returns the manifest that the topodump command reads. [Publishes], [Sends] and [Requests]
// list a type there before its first use. [Describe] names a type that you cannot add methods to.
//
// # Extending
//
// A [Middleware] wraps handling or publishing, a [Codec] sets the wire format, and
// an observer gets a [Notice] of each retry, parked message and reconnect.
//
// # Writing an add-on
//
// [Bus.Conventions], [Bus.Logger] and [Lookup] give the bus's names, logger and codecs. [KeyspaceOf] names Redis keys
// that hold a Go type, and [Bus.Keyspace] any others. A middleware that waits should stop at [Draining].
package bus
