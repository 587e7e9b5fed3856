package rabbit

import (
	"bufio"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

const chunkSize = 64 << 10

// socket coalesces the client's small writes. Write never waits, so no caller can hang on a broker that
// has stopped reading; the publish windows and the prefetch bound what it holds.
//
// It has no SetReadDeadline on purpose: the client would wake a goroutine to call it for every frame.
type socket struct {
	link   net.Conn
	reader *bufio.Reader

	silence atomic.Int64 // the longest wait for a byte, as a Duration; 0 is none
	armed   time.Time    // when the reader last moved the deadline

	mu      sync.Mutex
	pending []*[]byte
	err     error
	ready   sync.Cond
	chunks  sync.Pool
	flusher sync.WaitGroup
}

func newSocket(link net.Conn) *socket {
	s := &socket{link: link}
	s.reader = bufio.NewReaderSize(readerFunc(s.receive), chunkSize)
	s.ready.L = &s.mu
	s.chunks.New = func() any { return new(make([]byte, 0, chunkSize)) }
	s.flusher.Go(s.flush)
	return s
}

type readerFunc func([]byte) (int, error)

func (read readerFunc) Read(p []byte) (int, error) { return read(p) }

func (s *socket) Read(p []byte) (int, error) { return s.reader.Read(p) }

func (s *socket) limitSilence(limit time.Duration) {
	s.silence.Store(int64(limit))
	if limit > 0 {
		_ = s.link.SetReadDeadline(time.Now().Add(limit)) // fails only on a closed link, which the reader reports
	}
}

func (s *socket) receive(p []byte) (int, error) {
	limit := time.Duration(s.silence.Load())
	if limit > 0 && time.Since(s.armed) > limit/32 {
		s.armed = time.Now()
		_ = s.link.SetReadDeadline(s.armed.Add(limit))
	}
	n, err := s.link.Read(p)
	if errors.Is(err, os.ErrDeadlineExceeded) {
		err = fmt.Errorf("nothing came from the broker for %s, not even a heartbeat", time.Duration(s.silence.Load()))
	}
	return n, err
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err != nil {
		return 0, s.err
	}
	if len(s.pending) == 0 {
		s.ready.Signal()
	}
	for rest := p; len(rest) > 0; {
		if len(s.pending) == 0 || len(*s.pending[len(s.pending)-1]) == chunkSize {
			s.pending = append(s.pending, s.chunks.Get().(*[]byte))
		}
		last := s.pending[len(s.pending)-1]
		n := min(len(rest), chunkSize-len(*last))
		*last, rest = append(*last, rest[:n]...), rest[n:]
	}
	return len(p), nil
}

// flush does not yield for more writes to gather: in a busy process it would then wait behind every other goroutine.
func (s *socket) flush() {
	for batch := s.awaitWrites(nil); len(batch) > 0; batch = s.awaitWrites(batch[:0]) {
		for _, chunk := range batch {
			// Not writev: the race detector sees no order through it, and would blame a handler for reading what was set before the publish.
			if _, err := s.link.Write(*chunk); err != nil {
				s.failWrites(err)
				return
			}
			*chunk = (*chunk)[:0]
			s.chunks.Put(chunk)
		}
		clear(batch)
	}
}

// awaitWrites takes what is pending in exchange for an empty list. It gives nothing once writes have failed.
func (s *socket) awaitWrites(empty []*[]byte) (batch []*[]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(s.pending) == 0 && s.err == nil {
		s.ready.Wait()
	}
	batch, s.pending = s.pending, empty
	return batch
}

// failWrites leaves the reading side open for a moment, since the broker's reason for hanging up may be waiting there.
func (s *socket) failWrites(err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.err == nil {
		s.err = err
		s.limitSilence(100 * time.Millisecond)
	}
	s.pending = nil
	s.ready.Signal()
}

// Close drops the link at once, with whatever is unwritten.
func (s *socket) Close() error {
	s.failWrites(net.ErrClosed)
	if secured, ok := s.link.(*tls.Conn); ok {
		return secured.NetConn().Close() // its own Close may wait to write a goodbye
	}
	return s.link.Close()
}

func (s *socket) closeAndWait() {
	_ = s.Close()
	s.flusher.Wait()
}
