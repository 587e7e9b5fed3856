package core_test

import (
	"encoding/binary"
	"io"
	"iter"
	"net"
	"slices"
	"sync"
	"testing"

	"github.com/warren/warren/integration/rig"
)

// relay stands before a broker, for faults that must know AMQP's frames. All that the broker sends
// passes. For each link, forward decides what the broker gets; when it returns, the link ends.
func relay(t *testing.T, broker string, forward func(sent iter.Seq[[]byte], broker io.Writer)) (addr string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	var links sync.WaitGroup
	t.Cleanup(links.Wait)
	t.Cleanup(func() { _ = listener.Close() })
	serve := func(client net.Conn) {
		defer client.Close()
		upstream, err := net.Dial("tcp", broker)
		if err != nil {
			t.Error(err)
			return
		}
		defer upstream.Close()
		links.Go(func() { _, _ = io.Copy(client, upstream) })
		forward(framesOf(client), upstream)
	}
	links.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			links.Go(func() { serve(client) })
		}
	})
	return listener.Addr().String()
}

// framesOf yields a client's greeting, and then each of its frames.
func framesOf(client io.Reader) iter.Seq[[]byte] {
	read := func(to []byte) bool {
		_, err := io.ReadFull(client, to)
		return err == nil
	}
	return func(yield func([]byte) bool) {
		const headSize, endSize = 7, 1
		for frame, from := make([]byte, len("AMQP0091")), 0; read(frame[from:]) && yield(frame); from = headSize {
			if frame = make([]byte, headSize); !read(frame) {
				return
			}
			frame = slices.Concat(frame, make([]byte, binary.BigEndian.Uint32(frame[3:])+endSize))
		}
	}
}
