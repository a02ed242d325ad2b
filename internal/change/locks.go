package change

import (
	"context"
	"errors"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// Locks are those that one call holds. Each keeps other calls, on any node, from the same thing.
type Locks struct {
	History *History
	Wait    time.Duration

	held map[string]*store.Lock
}

// Take holds the lock until Release. A nil Locks takes none, which suits a plan that is only looked at.
func (l *Locks) Take(ctx context.Context, name string) error {
	if l == nil || l.holds(name) {
		return nil
	}
	waiting, cancel := context.WithTimeout(ctx, l.Wait)
	defer cancel()
	lock, err := l.History.Store.Acquire(waiting, l.History.Key("lock", name))
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, store.ErrUnavailable) {
		return fault.Busy.Errorf("Another call is still working on this, or WordPress has yet to finish an earlier save of it. Nothing was changed; try again in a moment.")
	} else if err != nil {
		return err
	}
	if l.held == nil {
		l.held = map[string]*store.Lock{}
	}
	l.held[name] = lock
	return nil
}

// Release frees all the locks.
func (l *Locks) Release() {
	for name := range l.held {
		l.detach(name).Unlock()
	}
}

func (l *Locks) holds(name string) bool { return l.held[name] != nil }

// extend makes a lock outlast an outage of the store, or this node's death, for as long as PHP may work on a write.
func (l *Locks) extend(ctx context.Context, name string, d time.Duration) error {
	return l.held[name].Extend(ctx, d)
}

// detach leaves it to the caller to free a lock.
func (l *Locks) detach(name string) *store.Lock {
	defer delete(l.held, name)
	return l.held[name]
}
