package wordpress

import (
	"bytes"
	"sync"
)

// Buffer holds an answer in memory. A transport that gives one as a response's body spares a copy.
type Buffer struct{ bytes.Buffer }

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// NewBuffer returns an empty buffer, which may have been used before.
func NewBuffer() *Buffer {
	b, _ := buffers.Get().(*Buffer)
	return b
}

// Close does nothing.
func (*Buffer) Close() error { return nil }

// Recycle ends the use of the buffer and of its bytes. A rare large one is left to the garbage collector.
func (b *Buffer) Recycle() {
	if b != nil && b.Cap() <= 256<<10 {
		b.Reset()
		buffers.Put(b)
	}
}
