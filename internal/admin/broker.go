// Package admin does an operator's work on a running broker: it joins
// the management API and AMQP with the decisions of package topology.
package admin

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strings"

	"github.com/warren/warren/internal/management"
	"github.com/warren/warren/internal/rabbit"
	"github.com/warren/warren/internal/transport"
)

// Config says how to reach a broker. Both fields may be empty.
type Config struct {
	// URL is an AMQP URL, or several separated by commas. It names the virtual host.
	URL string
	// Management is the API's URL. Without a login of its own it takes that of URL.
	Management string
}

// Broker is one virtual host. Its errors never hold a password.
type Broker struct {
	config Config
	dialer *rabbit.Dialer
	// endpoints are the addresses at which the API may be, one for each node.
	endpoints []management.Config
	api       *management.Client
}

// Open checks the configuration, and reaches no network.
func Open(config Config) (*Broker, error) {
	address := cmp.Or(config.URL, "amqp://localhost")
	dialer, err := rabbit.NewDialer(rabbit.Config{URL: address})
	if err != nil {
		return nil, err
	}
	nodes, err := rabbit.ParseURL(address)
	if err != nil {
		return nil, err
	}
	endpoints, err := endpointsOf(nodes, config.Management)
	return &Broker{config: config, dialer: dialer, endpoints: endpoints}, err
}

// Vhost is the virtual host's name.
func (b *Broker) Vhost() string { return b.endpoints[0].Vhost }

// Close releases what [Broker.Management] holds.
func (b *Broker) Close() {
	if b.api != nil {
		b.api.Close()
	}
}

func endpointsOf(nodes []rabbit.Node, given string) (endpoints []management.Config, err error) {
	for _, node := range nodes {
		c := management.Config{Vhost: node.Vhost(), Endpoint: "http://" + net.JoinHostPort(node.Host(), "15672")}
		c.User, c.Password = node.Login()
		if node.TLS() {
			c.Endpoint = "https://" + net.JoinHostPort(node.Host(), "15671")
			if c.TLS, err = node.TLSConfig(); err != nil {
				return nil, err
			}
		}
		if given != "" {
			c, err := at(given, c)
			return []management.Config{c}, err
		}
		endpoints = append(endpoints, c)
	}
	return endpoints, nil
}

// at moves c to a URL as it is typed, or copied from a browser.
func at(given string, c management.Config) (management.Config, error) {
	u, err := url.Parse(strings.TrimSpace(given))
	// An @ past the host means that a password was cut short, and its pieces would be printed.
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Host == "" || strings.Contains(u.EscapedPath()+u.RawQuery+u.EscapedFragment(), "@") {
		return c, errors.New("the management URL is malformed: write http://user:password@host:15672, and percent-encode any of / ? # @ % in the user and the password")
	}
	if u.User != nil {
		c.User = u.User.Username()
		c.Password, _ = u.User.Password()
	}
	if c.TLS != nil {
		c.TLS.ServerName = ""
	}
	c.Endpoint = u.Scheme + "://" + u.Host + strings.TrimSuffix(strings.TrimRight(u.EscapedPath(), "/"), "/api")
	return c, nil
}

// Connect opens an AMQP connection to the first node that answers.
func (b *Broker) Connect(ctx context.Context) (*rabbit.Conn, error) {
	if b.config.URL == "" && b.config.Management != "" {
		return nil, errors.New("this needs the broker's AMQP address as well as its management API: give --url")
	}
	var failures []string
	for node := range b.dialer.Nodes() {
		conn, err := b.dialer.Connect(ctx, node, "topodump")
		switch {
		case err == nil:
			return conn, nil
		case errors.Is(err, transport.ErrRefused), ctx.Err() != nil:
			return nil, err
		}
		failures = append(failures, err.Error())
	}
	return nil, fmt.Errorf("cannot reach the broker: %s: check that it runs, and --url or $RABBITMQ_URL", strings.Join(failures, "; "))
}

// Management returns a client for the first node whose API answers. If none does, the error tells
// apart a broker that is down, a login that is refused, and a broker without the plugin.
func (b *Broker) Management(ctx context.Context) (*management.Client, error) {
	if b.api != nil {
		return b.api, nil
	}
	var first error
	for _, endpoint := range b.endpoints {
		api := management.New(endpoint)
		err := api.Ping(ctx)
		if err == nil {
			b.api = api
			return api, nil
		}
		api.Close()
		switch _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); {
		case ctx.Err() != nil:
			return nil, ctx.Err()
		case untrusted:
			return nil, fmt.Errorf("the management API at %s: %w: use a host name that its certificate has, "+
				"and trust its authority with ?cacertfile=FILE in an amqps --url, or in the system's store", endpoint.Endpoint, err)
		case errors.Is(err, management.ErrRedirected):
			return nil, fmt.Errorf("the management API at %s: %w: give the API's own address with --management", endpoint.Endpoint, err)
		case errors.Is(err, management.ErrRefused):
			return nil, fmt.Errorf("the login of user %q at %s was %w: check the password, and that the user has the management tag", endpoint.User, endpoint.Endpoint, err)
		}
		first = cmp.Or(first, fmt.Errorf("%s: %w", endpoint.Endpoint, err))
	}
	if b.config.URL == "" && b.config.Management != "" {
		return nil, fmt.Errorf("cannot reach the management API: %w: check that the broker runs with the rabbitmq_management plugin, and --management", first)
	}
	conn, err := b.Connect(ctx)
	if err != nil {
		return nil, err
	}
	conn.Close(ctx)
	return nil, fmt.Errorf("the broker runs, but its management API was not found: %w: "+
		"run rabbitmq-plugins enable rabbitmq_management, or give its address with --management", first)
}
