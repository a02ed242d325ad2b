package ratelimit

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func TestStalePreconditionChargesNothing(t *testing.T) {
	t.Parallel()
	r, quotas := newRedis(t, store.RedisOptions{URL: redistest.Start(t).URL}), []Counter{hourly("token", 2)}
	key := store.Key{Site: site, Kind: "site", ID: "switches"}
	ask := func(value []byte) Verdict { return must(r.Admit(t.Context(), site, Precondition{key, value}, quotas)) }
	equal(t, ask([]byte{}), Verdict{Stale: true})
	equal(t, ask(nil), Verdict{})
	equal(t, r.store.Put(t.Context(), key, []byte("paused"), 0), nil)
	equal(t, ask(nil), Verdict{Stale: true})
	equal(t, ask([]byte("paused")), Verdict{})
	equal(t, ask([]byte("paused")).Counter, quotas[0])
	equal(t, ask([]byte("running")), Verdict{Stale: true})
}

func TestEveryCounterExpires(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r := newRedis(t, store.RedisOptions{URL: server.URL})
	admit(r, site, hourly("token", 5))
	fail(r, site, hourly("locked", 1), hourly("failing", 5))
	defer begin(r, hourly("guess", 5)).Release(t.Context())
	keys := must(server.Client.Keys(t.Context(), "*{*").Result())
	equal(t, len(keys), 5)
	for _, key := range keys {
		if ttl := must(server.Client.PTTL(t.Context(), key).Result()); ttl <= 0 || ttl > time.Hour+time.Second {
			t.Errorf("%s has %v to live", key, ttl)
		}
	}

	server.Kill()
	_, err := r.Admit(t.Context(), site, Precondition{}, nil)
	equal(t, errors.Is(err, store.ErrUnavailable), true)
}

func TestFloodLeavesBoundedKeysInRedis(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	r, nearlyLocked := newRedis(t, store.RedisOptions{URL: server.URL}), hourly("user alice", 3)
	fail(r, site, nearlyLocked)
	fail(r, site, nearlyLocked)
	for first := 0; first < maxFailing+500; first += 100 {
		var addresses []Counter
		for i := range 100 {
			addresses = append(addresses, hourly("ip "+strconv.Itoa(first+i), 100))
		}
		fail(r, site, addresses...)
	}
	equal(t, server.Do("dbsize"), strconv.Itoa(maxFailing+2))
	_, began := fail(r, site, nearlyLocked)
	equal(t, began, []Counter{nearlyLocked})
}

func TestPlaceOutlastsItsLeaseButNotItsNode(t *testing.T) {
	t.Parallel()
	options, single := store.RedisOptions{URL: redistest.Start(t).URL}, []Counter{hourly("user", 1)}
	holder, other := newRedis(t, options), newRedis(t, options)
	begin(holder, single...)
	ctx, cancel := context.WithTimeout(t.Context(), store.Lease+time.Second)
	defer cancel()
	_, _, err := other.Begin(ctx, site, single)
	equal(t, errors.Is(err, context.DeadlineExceeded), true)

	equal(t, holder.store.Close(), nil)
	ctx, cancel = context.WithTimeout(t.Context(), 5*store.Lease)
	defer cancel()
	_, wait, err := other.Begin(ctx, site, single)
	equal(t, must(wait, err), 0)
}

func BenchmarkAdmitInRedis(b *testing.B) {
	r, quotas := newRedis(b, store.RedisOptions{URL: redistest.Start(b, "appendonly no").URL}), []Counter{{"token", Limit{1e9, time.Minute}}}
	b.SetParallelism(8)
	b.ResetTimer()
	b.RunParallel(func(pb *testing.PB) {
		for pb.Next() {
			if verdict := admit(r, site, quotas...); verdict.Wait > 0 {
				b.Error(verdict)
			}
		}
	})
}
