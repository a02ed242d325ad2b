package wordpress

import (
	"bytes"
	"context"
	"errors"
	"io"

	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
)

// Answer gathers the body of an answer, and charges it to the request's account of memory.
//
// When there is no room, it only measures the rest. To wait here would hold a PHP worker, and the slot that a call which
// has the memory may need. The client waits for room of that size instead, and asks again.
type Answer struct {
	ctx      context.Context //nolint:containedctx // It lasts for one request, and Write takes none.
	buffer   *Buffer
	reserved memory.Reservation
	size     int
	full     bool
	err      error
}

// NewAnswer starts the answer to the request that has the context.
func NewAnswer(ctx context.Context) Answer { return Answer{ctx: ctx, buffer: NewBuffer()} }

// answerCost is the memory that an answer takes, with what is decoded from it.
func answerCost(size int) int {
	const mostCopied = 32 << 20 // The text of the largest post, twice.
	return 2*size + min(2*size, mostCopied)
}

// Expect makes room for an answer whose length is known.
func (a *Answer) Expect(length int) {
	if a.room(length) {
		a.buffer.Grow(length + bytes.MinRead)
	}
}

func (a *Answer) room(size int) bool {
	switch {
	case a.err != nil:
	case size > MaxResponse:
		a.err = ErrTooLarge
	case a.ctx.Err() != nil:
		a.err = a.ctx.Err() // Nobody waits for the answer, or pays for it.
	case !a.full && !a.reserved.Grow(a.ctx, memory.Answer, answerCost(size)):
		a.full, a.buffer = true, NewBuffer()
	}
	return a.err == nil && !a.full
}

func (a *Answer) Write(data []byte) (int, error) {
	if a.size += len(data); a.room(a.size) {
		return a.buffer.Write(data)
	} else if a.err != nil {
		return 0, a.err
	}
	return len(data), nil
}

// readAll is io.Copy without its buffer.
func (a *Answer) readAll(body io.Reader) (*Buffer, error) {
	for a.err == nil {
		a.buffer.Grow(bytes.MinRead)
		chunk := a.buffer.AvailableBuffer()
		n, err := body.Read(chunk[:cap(chunk)])
		_, _ = a.Write(chunk[:n]) // Its error stays in a.err.
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
	}
	return a.Body()
}

// Body returns all that was written, or why it was not kept.
func (a *Answer) Body() (*Buffer, error) {
	if a.err == nil && a.full {
		return nil, &noRoomError{a.size}
	}
	return a.buffer, a.err
}

// noRoomError has the size of an answer that was dropped. That never happens to the answer to a change.
type noRoomError struct{ size int }

func (*noRoomError) Error() string { return "there was no memory for the answer" }

// readFault tells a failure to read an answer from a lack of room for it, which is no fault of WordPress's.
func readFault(err error) error {
	if _, dropped := errors.AsType[*noRoomError](err); dropped {
		return err
	}
	return transportFault(err)
}

// exchangeWithRoom is exchange, and once more for a read whose answer found no room.
func (c Client) exchangeWithRoom(ctx context.Context, req Request, change bool) (*Response, error) {
	const growth = 16 << 10 // The second answer may differ.
	resp, err := c.exchange(ctx, req, change)
	dropped, ok := errors.AsType[*noRoomError](err)
	if !ok {
		return resp, err
	}
	if err := memory.Need(ctx, memory.Answer, answerCost(dropped.size+growth)); err != nil {
		return nil, err
	}
	if err := c.acquireSlot(ctx); err != nil {
		return nil, err
	}
	if resp, err = c.exchange(ctx, req, change); errors.As(err, &dropped) {
		err = memory.ErrBusy
	}
	return resp, err
}
