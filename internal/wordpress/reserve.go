package wordpress

import (
	"context"
	"sync/atomic"
)

// Reserve returns a copy of the client that holds one slot for several requests in a row, so that nothing waits between
// them. The slot is free again when release has been called and PHP is done with them.
func (c Client) Reserve(ctx context.Context) (reserved Client, release func(), err error) {
	if err := c.Slots.Acquire(ctx); err != nil {
		return c, nil, err
	}
	c.reserved = new(atomic.Int32)
	c.reserved.Store(1)
	return c, c.releaseSlot, nil
}

func (c Client) acquireSlot(ctx context.Context) error {
	if c.reserved == nil {
		return c.Slots.Acquire(ctx)
	}
	c.reserved.Add(1)
	return nil
}

func (c Client) releaseSlot() {
	if c.reserved == nil || c.reserved.Add(-1) == 0 {
		c.Slots.Release()
	}
}
