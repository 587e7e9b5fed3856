// Package management reads and prunes one virtual host through RabbitMQ's management API.
package management

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	rabbithole "github.com/michaelklishin/rabbit-hole/v3"
)

// What can go wrong, beside what the API itself explains.
var (
	ErrUnreachable = errors.New("no answer")
	ErrNotTheAPI   = errors.New("something answers, but not RabbitMQ's management API")
	ErrRefused     = errors.New("refused")
	ErrNotFound    = errors.New("not found")
	// ErrRedirected is followed by where to. Following a redirect would turn a DELETE into a GET, which succeeds.
	ErrRedirected = errors.New("it redirects")
)

// Config says where the API is. Endpoint holds no secret, and no "/api".
type Config struct {
	Endpoint       string
	User, Password string
	Vhost          string
	TLS            *tls.Config
}

// Client is safe for concurrent use.
type Client struct {
	config    Config
	transport *http.Transport
}

const (
	connectTimeout = 10 * time.Second
	// A broker with many thousands of bindings takes a while to list them.
	requestTimeout = 2 * time.Minute
)

// New does no I/O.
func New(config Config) *Client {
	return &Client{config, &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSClientConfig:     config.TLS,
		TLSHandshakeTimeout: connectTimeout,
		MaxIdleConnsPerHost: 16,
	}}
}

// Endpoint is the API's address, without secrets.
func (c *Client) Endpoint() string { return c.config.Endpoint }

// Close drops idle connections.
func (c *Client) Close() { c.transport.CloseIdleConnections() }

// Ping checks that the API answers and takes the login.
func (c *Client) Ping(ctx context.Context) error {
	timed, cancel := context.WithTimeoutCause(ctx, connectTimeout, fmt.Errorf("%w within %s", ErrUnreachable, connectTimeout))
	defer cancel()
	var me struct{ Name string }
	err := c.call(timed, http.MethodGet, "whoami", nil, &me)
	if errors.Is(err, ErrNotFound) || err == nil && me.Name == "" {
		return ErrNotTheAPI
	}
	return err
}

// hole is rabbit-hole, tied to ctx.
func (c *Client) hole(ctx context.Context) *rabbithole.Client {
	hole := &rabbithole.Client{Endpoint: c.config.Endpoint, Username: c.config.User, Password: c.config.Password}
	hole.SetTransport(exchange{ctx, c.transport})
	hole.SetTimeout(requestTimeout)
	return hole
}

// path leads to a kind of resource in the virtual host.
func (c *Client) path(kind string, names ...string) string {
	path := kind + "/" + url.PathEscape(c.config.Vhost)
	for _, name := range names {
		path += "/" + url.PathEscape(name)
	}
	return path
}

// call makes every read. rabbit-hole has no look at a message, and its
// types fail on an empty object that the API writes as [], even in a field that nobody needs.
func (c *Client) call(ctx context.Context, method, path string, body []byte, result any) error {
	request, err := http.NewRequestWithContext(ctx, method, c.config.Endpoint+"/api/"+path, bytes.NewReader(body))
	if err != nil {
		return err
	}
	request.SetBasicAuth(c.config.User, c.config.Password)
	request.Header.Set("Content-Type", "application/json")
	response, err := (&http.Client{Transport: exchange{ctx, c.transport}, Timeout: requestTimeout}).Do(request)
	if err != nil {
		return plain(err)
	}
	defer func() { _ = response.Body.Close() }()
	err = json.NewDecoder(response.Body).Decode(result)
	if _, malformed := errors.AsType[*json.SyntaxError](err); malformed || errors.Is(err, io.EOF) {
		return ErrNotTheAPI
	}
	return err
}

// exchange gives requests a context, and turns failures into this package's errors.
type exchange struct {
	ctx  context.Context
	next http.RoundTripper
}

func (x exchange) RoundTrip(request *http.Request) (*http.Response, error) {
	// The request's own context carries the client's timeout.
	ctx, cancel := context.WithCancelCause(request.Context())
	stop := context.AfterFunc(x.ctx, func() { cancel(context.Cause(x.ctx)) })
	defer func() { stop(); cancel(nil) }()
	response, err := x.next.RoundTrip(request.WithContext(ctx))
	var body []byte
	if err == nil {
		body, err = io.ReadAll(response.Body)
		_ = response.Body.Close()
	}
	switch {
	case x.ctx.Err() != nil:
		return nil, context.Cause(x.ctx)
	case err != nil:
		return nil, fmt.Errorf("%w: %w", ErrUnreachable, err)
	case response.StatusCode >= http.StatusMultipleChoices:
		return nil, failure(response, body)
	}
	response.Body = io.NopCloser(bytes.NewReader(body))
	return response, nil
}

var errPastLastPage = errors.New("page out of range")

func failure(response *http.Response, body []byte) error {
	var answer struct{ Error, Reason string }
	_ = json.Unmarshal(body, &answer) // a proxy's page gives no reason
	reason := cmp.Or(answer.Reason, response.Status)
	switch to, err := response.Location(); {
	case response.StatusCode < http.StatusBadRequest && err == nil:
		// A login page's query may hold a token.
		return fmt.Errorf("%w to %s://%s%s", ErrRedirected, to.Scheme, to.Host, strings.TrimSuffix(to.EscapedPath(), "/api/whoami"))
	case response.StatusCode == http.StatusUnauthorized, response.StatusCode == http.StatusForbidden, strings.Contains(reason, "ACCESS_REFUSED"):
		return fmt.Errorf("%w (%s)", ErrRefused, reason)
	case response.StatusCode == http.StatusNotFound:
		return ErrNotFound
	case answer.Error == "page_out_of_range":
		return errPastLastPage
	}
	return fmt.Errorf("the management API answered: %s", reason)
}

// plain drops the method and URL that net/http puts before an error.
func plain(err error) error {
	if wrapped, ok := errors.AsType[*url.Error](err); ok {
		return wrapped.Err
	}
	return err
}
