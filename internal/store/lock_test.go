package store

import (
	"context"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

// free reports whether s can take the lock without a long wait.
func free(t *testing.T, s Store, key Key) bool {
	ctx, cancel := context.WithTimeout(t.Context(), 200*time.Millisecond)
	defer cancel()
	unlock, err := s.Lock(ctx, key)
	if err == nil {
		unlock()
	}
	return err == nil
}

func acquire(t *testing.T, s Store, key Key, extension time.Duration) *Lock {
	t.Helper()
	lock, err := s.Acquire(t.Context(), key)
	ok(t, err)
	if extension > 0 {
		ok(t, lock.Extend(t.Context(), extension))
	}
	return lock
}

func TestExtendedLockOutlastsAFrozenRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	holder, other := newRedis(t, RedisOptions{URL: server.URL}), newRedis(t, RedisOptions{URL: server.URL})
	saving, reading, saved := Key{siteA, "post", "1"}, Key{siteA, "post", "2"}, Key{siteA, "post", "3"}
	savingLock, readingLock, savedLock := acquire(t, holder, saving, time.Hour), acquire(t, holder, reading, 0), acquire(t, holder, saved, time.Hour)

	server.Freeze()
	savedLock.Unlock()
	time.Sleep(Lease + time.Second/2)
	server.Thaw()

	fails(t, readingLock.Extend(t.Context(), time.Hour), ErrLockLost)
	eventually(t, "the lock that was freed during the outage", func() bool { return free(t, other, saved) })
	time.Sleep(Lease / 3) // A renewal must not shorten it.
	left, err := server.Client.PTTL(t.Context(), holder.SiteKey(siteA, "lock", "post:1")).Result()
	ok(t, err)
	equal(t, left > Lease, true)
	equal(t, free(t, other, saving), false)
	savingLock.Unlock()
	eventually(t, "the lock to be free", func() bool { return free(t, other, saving) })
}

func TestOnlyAnExtendedLockOutlivesItsNode(t *testing.T) {
	t.Parallel()
	server, file := redistest.Start(t), newFile(t)
	for name, open := range map[string]func() Store{
		"file":  func() Store { return NewFile(file.path) },
		"Redis": func() Store { return newRedis(t, RedisOptions{URL: server.URL}) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			saving, reading, abandoned, saved := Key{siteA, "post", "1"}, Key{siteA, "post", "2"}, Key{siteA, "post", "3"}, Key{siteA, "post", "4"}
			dying := open()
			acquire(t, dying, saving, time.Hour)
			acquire(t, dying, reading, 0)
			acquire(t, dying, saved, time.Hour).Unlock()
			acquire(t, dying, abandoned, Lease).leave()
			equal(t, free(t, dying, abandoned), false)
			ok(t, dying.Close())

			next := open()
			defer next.Close()
			for _, key := range []Key{reading, abandoned, saved} {
				eventually(t, "lock "+key.ID, func() bool { return free(t, next, key) })
			}
			equal(t, free(t, next, saving), false)
		})
	}
}
