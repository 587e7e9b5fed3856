package harness

import (
	"errors"
	"io"
	"net"
	"sync"
	"testing"
	"time"

	"github.com/warren/warren/integration/harness/server"
)

// A Proxy forwards TCP links from a loopback port to a server, and breaks them
// on demand. Each fault is in force when its method returns. Its methods may be
// called from any goroutine.
type Proxy struct {
	// Addr is the proxy's host:port.
	Addr string
	// URL is the vhost's URL through the proxy, if [Vhost.Proxy] made it.
	URL string

	t          testing.TB
	target     string
	goroutines sync.WaitGroup

	mu       sync.Mutex
	changed  *sync.Cond
	listener net.Listener // nil while down
	held     [2]bool      // by direction
	links    map[*link]bool
	accepted int
	lag      time.Duration
}

type direction int

const (
	toServer direction = iota
	toClient
)

// A link is a client's socket and, once dialled, the server's.
type link struct{ sockets []*net.TCPConn }

// Proxy starts a proxy in front of the vhost's broker. Connect to its URL.
func (v *Vhost) Proxy() *Proxy {
	v.t.Helper()
	p := NewProxy(v.t, v.Addr())
	p.URL = v.URLAt(p.Addr)
	return p
}

// NewProxy starts a proxy in front of any host:port, until the test ends.
func NewProxy(t testing.TB, target string) *Proxy {
	t.Helper()
	port, err := server.ReservePort()
	must(t, "start a proxy", err)
	p := &Proxy{Addr: port.Addr(), t: t, target: target, links: map[*link]bool{}}
	p.changed = sync.NewCond(&p.mu)
	t.Cleanup(func() {
		p.Down()
		p.goroutines.Wait()
		port.Release()
	})
	p.Up()
	return p
}

// Cut resets every open link and drops what was held. New links are accepted.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.resetAll()
}

// Down cuts every link and refuses new ones until Up.
func (p *Proxy) Down() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		_ = p.listener.Close()
		p.listener = nil
	}
	p.resetAll()
}

// Up accepts links again, on the same port.
func (p *Proxy) Up() {
	p.t.Helper()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.listener != nil {
		return
	}
	listener, err := net.Listen("tcp", p.Addr)
	if err != nil {
		p.t.Errorf("harness: bring the proxy up: %v", err)
		return
	}
	p.listener = listener
	p.goroutines.Go(func() { p.accept(listener) })
}

// BlackHole passes nothing either way, not even a close, on old and new links, until Heal.
func (p *Proxy) BlackHole() { p.hold(true, true) }

// HoldReplies passes what clients send but nothing the server answers, until
// Heal. To lose a confirm: HoldReplies, publish, wait for the queue's depth, Cut, Heal.
func (p *Proxy) HoldReplies() { p.hold(false, true) }

// Heal ends BlackHole or HoldReplies. Links still open get what was held, in order.
func (p *Proxy) Heal() { p.hold(false, false) }

// Accepted counts the links accepted so far.
func (p *Proxy) Accepted() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.accepted
}

// Open counts the links that are neither cut nor closed by both ends. A close
// that is being held does not count yet.
func (p *Proxy) Open() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.links)
}

func (p *Proxy) hold(requests, replies bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.held[toServer], p.held[toClient] = requests, replies
	p.changed.Broadcast()
}

func (p *Proxy) accept(listener net.Listener) {
	for {
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		client := conn.(*net.TCPConn)
		l := &link{sockets: []*net.TCPConn{client}}
		p.mu.Lock()
		if p.listener == listener {
			p.links[l] = true
			p.accepted++
			p.goroutines.Go(func() { p.serve(l, client) })
		} else {
			p.reset(l)
		}
		p.mu.Unlock()
	}
}

func (p *Proxy) serve(l *link, client *net.TCPConn) {
	if !p.pass(l, toServer) {
		return
	}
	conn, err := net.Dial("tcp", p.target)
	if err != nil {
		p.cut(l)
		return
	}
	upstream := conn.(*net.TCPConn)
	p.mu.Lock()
	l.sockets = append(l.sockets, upstream)
	if !p.links[l] {
		p.reset(l)
	}
	var back outlet = client
	if p.lag > 0 {
		back = newLaggard(client, p.lag)
	}
	p.mu.Unlock()

	var pumps sync.WaitGroup
	pumps.Go(func() { p.pump(l, toServer, client, upstream) })
	p.pump(l, toClient, upstream, back)
	pumps.Wait()

	p.mu.Lock()
	defer p.mu.Unlock()
	p.close(l)
}

func (p *Proxy) pump(l *link, way direction, from *net.TCPConn, to outlet) {
	buffer := make([]byte, 32<<10)
	for {
		n, err := from.Read(buffer)
		if !p.pass(l, way) {
			return
		}
		if errors.Is(err, io.EOF) {
			_ = to.CloseWrite()
			return
		}
		if err == nil {
			_, err = to.Write(buffer[:n])
		}
		if err != nil {
			p.cut(l)
			return
		}
	}
}

// pass waits while a direction is held, and reports whether the link is still open.
func (p *Proxy) pass(l *link, way direction) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	for p.held[way] && p.links[l] {
		p.changed.Wait()
	}
	return p.links[l]
}

func (p *Proxy) cut(l *link) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.reset(l)
}

// resetAll, reset and close need p.mu held.
func (p *Proxy) resetAll() {
	for l := range p.links {
		p.reset(l)
	}
}

func (p *Proxy) reset(l *link) {
	for _, socket := range l.sockets {
		_ = socket.SetLinger(0)
	}
	p.close(l)
}

func (p *Proxy) close(l *link) {
	for _, socket := range l.sockets {
		_ = socket.Close()
	}
	delete(p.links, l)
	p.changed.Broadcast()
}
