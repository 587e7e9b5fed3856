package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"strings"

	"github.com/warren/warren/internal/admin"
	"github.com/warren/warren/topology"
)

// brokerFlags are the flags of every command that can reach a broker.
type brokerFlags struct {
	URL        string `group:"Broker" env:"RABBITMQ_URL" placeholder:"URL" help:"The broker, as amqp://user:password@host/vhost. By default localhost."`
	Management string `group:"Broker" env:"RABBITMQ_MANAGEMENT_URL" placeholder:"URL" help:"Its management API. By default the same host and login on port 15672, or 15671 with TLS."`
}

// open reaches no network. The caller closes the broker.
func (f brokerFlags) open() (*admin.Broker, error) {
	return admin.Open(admin.Config{URL: f.URL, Management: f.Management})
}

// readLive reads the broker, and tells of each manifest that it had to pass over.
func readLive(ctx context.Context, c *console, broker *admin.Broker) (in topology.Inventory, skipped int, err error) {
	in, failures, err := broker.Read(ctx)
	for _, failure := range failures {
		c.note("topodump: passed over %v", failure)
	}
	return in, len(failures), err
}

// sourceFlags are the flags of every command that reads PATHs.
type sourceFlags struct {
	Vhost string `placeholder:"NAME" help:"The virtual host to take from a definitions export, or to write permissions for. A running broker's is in its URL."`
	brokerFlags
}

// vhost is the one in the flag, else in the URL, else "/".
func (s sourceFlags) vhost() (string, error) {
	if s.Vhost != "" {
		return s.Vhost, nil
	}
	broker, err := s.open()
	if err != nil {
		return "", err
	}
	return broker.Vhost(), nil
}

// ask reads the running broker.
func (s sourceFlags) ask(c *console) (in topology.Inventory, skipped int, err error) {
	broker, err := s.open()
	if err != nil {
		return in, 0, err
	}
	defer broker.Close()
	if s.Vhost != "" && s.Vhost != broker.Vhost() {
		return in, 0, fmt.Errorf("--vhost is %q, but the broker's URL names %q: put the virtual host in --url", s.Vhost, broker.Vhost())
	}
	return readLive(context.Background(), c, broker)
}

// readOrAsk reads the paths or, if there are none, the running broker.
func (s sourceFlags) readOrAsk(c *console, paths []string) (in topology.Inventory, skipped int, err error) {
	if len(paths) == 0 {
		return s.ask(c)
	}
	in, err = s.read(c, paths)
	return in, 0, err
}

func (s sourceFlags) read(c *console, paths []string) (topology.Inventory, error) {
	loader := topology.Loader{Vhost: s.Vhost}
	for _, path := range paths {
		if err := load(&loader, c, path); err != nil {
			return topology.Inventory{}, err
		}
	}
	return loader.Inventory(), nil
}

func load(loader *topology.Loader, c *console, path string) error {
	if path == "-" {
		return loader.Read("standard input", c.in)
	}
	// A URL may hold a password, so it is not repeated.
	if strings.Contains(path, "://") {
		return errors.New("a PATH is a file or a folder: give a broker with --url")
	}
	file, err := os.Open(path)
	if errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: no such file, folder or command (see topodump --help)", path)
	} else if err != nil {
		return err
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && info.IsDir() {
		return loader.ReadFolder(path, os.DirFS(path))
	}
	return loader.Read(path, file)
}
