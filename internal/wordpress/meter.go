package wordpress

import (
	"context"
	"errors"
	"net/http"
	"strings"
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

// admit passes all that stands before a request, and takes its slot.
func (c Client) admit(ctx context.Context, change bool) error {
	if change && c.readOnly {
		return ErrReadOnly
	}
	if err := c.Meter.permit(ctx); err != nil {
		return err
	}
	return c.acquireSlot(ctx)
}

func (m *Meter) permit(ctx context.Context) error {
	if m == nil || m.Permit == nil {
		return nil
	}
	return m.Permit(ctx)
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
	// A plugin's error with no status of its own gets 500, and may come at any point. So does a file that is not taken.
	case change && (!refused || refusal.Status == http.StatusInternalServerError && !strings.HasPrefix(refusal.Code, "rest_upload_")):
		c.Meter.Changes++
	}
}
