package bus

import (
	"bytes"
	"encoding/json"
)

// A buffer is reused if it is small, or its last body filled a fair share of it. Else a few large messages would leave every buffer large.
const (
	smallBuffer   = 4 << 10
	bufferPerByte = 4
)

// newPublish returns a blank publish. They are reused, to spare the garbage collector.
func (b *Bus) newPublish() *publish {
	if p, ok := b.spares.Get().(*publish); ok {
		return p
	}
	return &publish{}
}

// recycle takes back a publish that has its outcome, unless middleware has seen it and may have kept its message.
func (b *Bus) recycle(p *publish) {
	if len(b.config.PublishMiddleware) > 0 {
		return
	}
	if p.buffer.Cap() > max(smallBuffer, bufferPerByte*p.buffer.Len()) {
		p.buffer = bytes.Buffer{}
	}
	p.buffer.Reset()
	*p = publish{buffer: p.buffer}
	b.spares.Put(p)
}

// encode gives the codec's body for a message. The default codec's goes into the publish's own buffer.
func (p *publish) encode(codec Codec, message any) ([]byte, error) {
	if _, standard := codec.(JSON); !standard {
		return codec.Marshal(message)
	}
	err := json.NewEncoder(&p.buffer).Encode(message)
	return bytes.TrimSuffix(p.buffer.Bytes(), []byte("\n")), err
}
