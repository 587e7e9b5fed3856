package harness

import (
	"bytes"
	"net"
	"time"
)

// Lag makes the server's bytes take this much longer to arrive, on links made from now on.
func (p *Proxy) Lag(lag time.Duration) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.lag = lag
}

// outlet is the writing side of a socket.
type outlet interface {
	Write([]byte) (int, error)
	CloseWrite() error
}

// laggard does each write to a socket later, and in order.
type laggard struct {
	socket *net.TCPConn
	lag    time.Duration
	last   chan struct{} // closed when all writes so far are done
}

func newLaggard(socket *net.TCPConn, lag time.Duration) *laggard {
	l := &laggard{socket, lag, make(chan struct{})}
	close(l.last)
	return l
}

func (l *laggard) later(act func()) {
	before, done := l.last, make(chan struct{})
	l.last = done
	time.AfterFunc(l.lag, func() {
		defer close(done)
		<-before
		act()
	})
}

// Write never fails: the pump of the other direction notices a broken socket.
func (l *laggard) Write(p []byte) (int, error) {
	kept := bytes.Clone(p)
	l.later(func() { _, _ = l.socket.Write(kept) })
	return len(p), nil
}

func (l *laggard) CloseWrite() error {
	l.later(func() { _ = l.socket.CloseWrite() })
	<-l.last
	return nil
}
