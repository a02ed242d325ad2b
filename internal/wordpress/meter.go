package wordpress

import (
	"context"
	"errors"
	"net/http"
)

// Meter counts the requests of one call. One goroutine uses it.
type Meter struct {
	// Permit, if set, is asked before each request. An error stops the request.
	Permit func(ctx context.Context) error

	Requests  int
	Changes   int  // requests that may have changed something
	SignedOut bool // WordPress no longer takes the client's password
}

// ErrReadOnly is how a client that ReadOnly made refuses a change.
var ErrReadOnly = errors.New("a change was sent through a client that only reads")

// ReadOnly returns a copy of the client that sends no change. There is no way back from the copy.
func (c Client) ReadOnly() Client {
	c.readOnly = true
	return c
}

func (c Client) permit(ctx context.Context, change bool) error {
	switch {
	case change && c.readOnly:
		return ErrReadOnly
	case c.Meter != nil && c.Meter.Permit != nil:
		return c.Meter.Permit(ctx)
	}
	return nil
}

func (c Client) count(change bool, err error) {
	if c.Meter == nil {
		return
	}
	c.Meter.Requests++
	refusal, refused := errors.AsType[*Error](err)
	switch {
	case refused && refusal.Status == http.StatusUnauthorized:
		c.Meter.SignedOut = c.Meter.SignedOut || c.Authorization != ""
	case change && (!refused || refusal.Status == http.StatusInternalServerError): // 500 is also what a plugin's error gets.
		c.Meter.Changes++
	}
}
