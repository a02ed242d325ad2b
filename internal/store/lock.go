package store

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
)

// Lease is how long a lock, or a guess's place in a lockout, outlives its node.
const Lease = 6 * time.Second

// ErrLockLost means that a lock ran out during an outage, so another may have held it meanwhile.
var ErrLockLost = fmt.Errorf("%w: it was out of reach for so long that a lock ran out", ErrUnavailable)

// Lock is a held lock. One goroutine uses it at a time.
type Lock struct {
	expire func(ctx context.Context, in time.Duration) error // sets the time left in the store, where 0 frees the lock
	leave  func()                                            // ends this node's part in holding it
	closed <-chan struct{}

	until time.Time // how long a failed Unlock is worth another try; zero if the store knows nothing of the lock
	ended sync.Once
}

// Extend confirms that the lock has been held without a break, and makes it last d from now, even if the store
// freezes or this process dies. Call it before starting work that goes on without this process, as a save in PHP does.
func (l *Lock) Extend(ctx context.Context, d time.Duration) error {
	d = max(d, Lease)
	l.until = time.Now().Add(d)
	return l.expire(context.WithoutCancel(ctx), d)
}

// Unlock frees the lock. If the store fails, it keeps trying in the background.
func (l *Lock) Unlock() {
	l.ended.Do(func() {
		defer l.leave()
		if l.until.IsZero() || l.free() {
			return
		}
		safe.Go(func() {
			for done := false; !done; done = l.free() || time.Now().After(l.until) {
				select {
				case <-time.After(Lease / 12):
				case <-l.closed:
					return
				}
			}
		})
	})
}

func (l *Lock) free() bool {
	err := l.expire(context.Background(), 0)
	return err == nil || errors.Is(err, ErrLockLost)
}

func (d *derived) Lock(ctx context.Context, key Key) (func(), error) {
	lock, err := d.s.Acquire(ctx, key)
	if err != nil {
		return nil, err
	}
	return lock.Unlock, nil
}

// leaseScript sets the time left on a lock that the caller holds. With GT it never shortens it.
var leaseScript = NewScript(`
if redis.call('GET', KEYS[1]) ~= ARGV[1] then return 0 end
redis.call('PEXPIRE', KEYS[1], unpack(ARGV, 2))
return 1`)

// Acquire implements Store.
func (r *Redis) Acquire(ctx context.Context, key Key) (*Lock, error) {
	name, holder := r.SiteKey(key.Site, "lock", escapeKind.Replace(key.Kind)+":"+key.ID), rand.Text()
	// A try is not abandoned half way, or it could take a lock that nobody frees.
	detached := context.WithoutCancel(ctx)
	err := Retry(ctx, func() (bool, error) {
		reply, err := r.do(detached, newCommand("set", name, holder, "nx", "px", Lease.Milliseconds()))
		return err == nil && reply.Val() != nil, err
	})
	if err != nil {
		return nil, err
	}
	return &Lock{
		until: time.Now().Add(Lease), closed: r.closed.Done(),
		// If renewals fail for too long, Extend finds that out.
		leave: r.Renew(func() { _, _ = r.Run(detached, leaseScript, []string{name}, holder, Lease.Milliseconds(), "GT") }),
		expire: func(ctx context.Context, in time.Duration) error {
			reply, err := r.Run(ctx, leaseScript, []string{name}, holder, Milliseconds(in))
			if err == nil && reply.Val() == int64(0) {
				return ErrLockLost
			}
			return err
		},
	}, nil
}

// Renew calls renew well within each Lease, until stop is called or the store is closed.
func (r *Redis) Renew(renew func()) (stop func()) {
	held, stop := context.WithCancel(r.closed)
	safe.Go(func() {
		ticker := time.NewTicker(Lease / 4)
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				renew()
			case <-held.Done():
				return
			}
		}
	})
	return stop
}

// lockKind is the kind of the values by which an extended lock of the embedded store outlives its process.
const lockKind = "extended lock"

// Acquire implements Store. A lock is only in memory until it is extended.
func (f *File) Acquire(ctx context.Context, key Key) (*Lock, error) {
	leave, err := f.lockInMemory(ctx, key)
	if err != nil {
		return nil, err
	}
	stored, holder := Key{Kind: lockKind, ID: string(valueKey(key))}, []byte(rand.Text())
	err = Retry(ctx, func() (bool, error) {
		other, err := Lookup(ctx, f, stored)
		return other == nil, err
	})
	if err != nil {
		leave()
		return nil, err
	}
	return &Lock{leave: leave, closed: f.closing, expire: func(ctx context.Context, in time.Duration) error {
		if in > 0 {
			return f.Put(ctx, stored, holder, in)
		}
		_, err := f.Swap(ctx, stored, holder, nil, 0)
		return err
	}}, nil
}

func (f *File) lockInMemory(ctx context.Context, key Key) (unlock func(), err error) {
	mine := make(chan struct{})
	for {
		other, held := f.locks.LoadOrStore(key, mine)
		if !held {
			return func() { f.locks.Delete(key); close(mine) }, nil
		}
		released, _ := other.(chan struct{})
		select {
		case <-released:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}
