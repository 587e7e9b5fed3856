package bus

import (
	"context"

	"github.com/warren/warren/internal/transport"
	"github.com/warren/warren/internal/wire"
)

type (
	handlingKey struct{}
	tenantKey   struct{}
)

// handling is one attempt at one delivery, and the handler's context.
type handling struct {
	lazyDeadline
	message Message
	job     *job
	reply   *transport.Message // a responder's answer
	refusal *rejection
}

func (h *handling) Value(key any) any {
	switch key.(type) {
	case handlingKey:
		return h
	case tenantKey:
		return wire.Text(h.job.Headers, wire.Tenant)
	}
	return h.lazyDeadline.Value(key)
}

func handlingFrom(ctx context.Context) *handling {
	h, _ := ctx.Value(handlingKey{}).(*handling)
	return h
}

// MetaFrom tells of the message that a handler's context belongs to. Elsewhere it is zero.
func MetaFrom(ctx context.Context) Meta {
	if h := handlingFrom(ctx); h != nil {
		return h.message.Meta
	}
	return Meta{}
}

// Draining returns a channel that closes when the bus that runs this handler begins to close, so that a handler
// can stop waiting for something and return [retry.Postpone]. Outside a handler it is nil.
func Draining(ctx context.Context) <-chan struct{} {
	if h := handlingFrom(ctx); h != nil {
		return h.job.feed.sub.bus.intake.Done()
	}
	return nil
}

// WithTenant returns a context whose publishes carry the tenant to their handlers' contexts, and on from there.
func WithTenant(ctx context.Context, tenant string) context.Context {
	return context.WithValue(ctx, tenantKey{}, tenant)
}

// TenantFrom returns the context's tenant, or "".
func TenantFrom(ctx context.Context) string {
	tenant, _ := ctx.Value(tenantKey{}).(string)
	return tenant
}
