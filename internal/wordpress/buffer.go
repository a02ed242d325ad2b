package wordpress

import (
	"bytes"
	"context"
	"io"
	"sync"

	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
)

// Buffer holds an answer in memory. A transport that gives one as a response's body spares a copy.
type Buffer struct{ bytes.Buffer }

var buffers = sync.Pool{New: func() any { return new(Buffer) }}

// NewBuffer returns an empty buffer, which may have been used before.
func NewBuffer() *Buffer {
	b, _ := buffers.Get().(*Buffer)
	return b
}

// Reserve makes room for more bytes of an answer, in the buffer and in the context's account of memory. That covers
// what is decoded from the answer too.
func (b *Buffer) Reserve(ctx context.Context, more int) error {
	const mostCopied = 32 << 20 // A text of the largest post, twice.
	if more > MaxResponse-b.Len() {
		return ErrTooLarge
	}
	if err := ctx.Err(); err != nil {
		return err // Nobody waits for the answer, or pays for it.
	}
	size := b.Len() + more
	if err := memory.Need(ctx, memory.Answer, 2*size+min(2*size, mostCopied)); err != nil {
		return err
	}
	b.Grow(more + bytes.MinRead)
	return nil
}

// fill reads an answer of the length, which is -1 if it is not known.
func (b *Buffer) fill(ctx context.Context, answer io.Reader, length int64) error {
	const step = 32 << 10
	if err := b.Reserve(ctx, int(min(max(length, 0), MaxResponse+1))); err != nil {
		return err
	}
	for {
		n, err := b.ReadFrom(io.LimitReader(answer, step))
		if err == nil {
			err = b.Reserve(ctx, 0)
		}
		if err != nil || n < step {
			return err
		}
	}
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
