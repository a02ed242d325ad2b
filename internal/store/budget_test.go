package store

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

// unit is what the tests' values count for, and budgets are multiples of it.
const unit = 10_000

func putUnits(ctx context.Context, s Store, key Key, units int, ttl time.Duration) error {
	return s.Put(ctx, key, make([]byte, units*unit-int(Cost(key, 0))), ttl)
}

// fillShare writes values until there is no room, and returns how many there was room for.
func fillShare(t *testing.T, s Store, site, owner string, ttl time.Duration) int {
	t.Helper()
	for n := 0; ; n++ {
		key := Key{site, "result", owner + strconv.Itoa(n)}
		if err := putUnits(WithOwner(t.Context(), owner), s, key, 1, ttl); err != nil {
			fails(t, err, ErrFull)
			equal(t, errors.Is(err, ErrUnavailable), false)
			equal(t, value(t, s, key), "absent")
			return n
		}
	}
}

func usageOf(t *testing.T, s Store, site string) Usage {
	t.Helper()
	usage, err := s.Usage(t.Context(), site)
	ok(t, err)
	return usage
}

func TestBudget(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t, "appendonly no")
	for name, test := range map[string]func(t *testing.T, s, peer Store){
		"shares": testShares, "never refused": testNeverRefused, "expiry": testChargesExpire, "at once": testWritersAtOnce,
		"reclaim": testReclaim, "sums": testSumsFollowTheValues, "import": testAnImportCounts,
	} {
		for backend, open := range map[string]func(t *testing.T) (s, peer Store){
			"file": func(t *testing.T) (Store, Store) { f := newFile(t); return f, f },
			"redis": func(t *testing.T) (Store, Store) {
				options := RedisOptions{URL: server.URL, Prefix: t.Name()}
				return newRedis(t, options), newRedis(t, options)
			},
		} {
			t.Run(name+" in "+backend, func(t *testing.T) {
				s, peer := open(t)
				s.SetBudget(Budget{Bytes: 16 * unit})
				peer.SetBudget(s.Budget())
				test(t, s, peer)
			})
		}
	}
}

func testShares(t *testing.T, s, peer Store) {
	equal(t, []int{fillShare(t, s, siteA, "a", 0), fillShare(t, peer, siteA, "b", 0), fillShare(t, s, siteA, "", 0), fillShare(t, s, siteB, "a", 0)}, []int{8, 4, 2, 8})
	equal(t, usageOf(t, peer, siteA), Usage{Total: 14 * unit, Largest: 8 * unit, Owner: "a"})
	equal(t, usageOf(t, s, siteB).Fullness(16*unit), 1)

	// A value stays its first owner's, and one that does not grow needs no room.
	stranger := WithOwner(t.Context(), "c")
	ok(t, putUnits(stranger, s, Key{siteB, "result", "a0"}, 1, time.Hour))
	fails(t, putUnits(stranger, s, Key{siteB, "result", "a0"}, 2, 0), ErrFull)
	ok(t, s.Delete(stranger, Key{siteB, "result", "a1"}))
	ok(t, putUnits(stranger, s, Key{siteB, "result", "a0"}, 2, 0))
	equal(t, usageOf(t, s, siteB), Usage{Total: 8 * unit, Largest: 8 * unit, Owner: "a"})
}

func testNeverRefused(t *testing.T, s, _ Store) {
	s.SetBudget(Budget{Bytes: 1})
	for _, kind := range essentialKinds {
		ok(t, putUnits(t.Context(), s, Key{siteA, kind, "x"}, 1, 0))
	}
	ok(t, putUnits(Unlimited(t.Context()), s, Key{siteA, "result", "x"}, 1, 0))
	ok(t, putUnits(t.Context(), s, Key{"", "keys", "x"}, 1, 0))
	ok(t, s.Apply(t.Context(), []Change{{Key: Key{siteA, HeadKind, LiveHead}, Next: []byte("x"), Add: []Entry{{"log", 1, []byte("x")}}}})[0])
	unlock, err := s.Lock(t.Context(), Key{siteA, "lock", "post:1"})
	ok(t, err)
	unlock()
	equal(t, usageOf(t, s, siteA).Total, int64(len(essentialKinds)+1)*unit)
}

func testChargesExpire(t *testing.T, s, _ Store) {
	ok(t, putUnits(t.Context(), s, Key{siteA, "result", "stays"}, 2, time.Hour))
	brief := Key{siteA, "result", "brief"}
	ok(t, putUnits(Unlimited(WithOwner(t.Context(), "a")), s, brief, 20, 5*time.Millisecond))
	eventually(t, "the value to expire", func() bool { return value(t, s, brief) == "absent" })
	equal(t, fillShare(t, s, siteA, "a", time.Hour), 7)
}

func testWritersAtOnce(t *testing.T, s, peer Store) {
	var writers sync.WaitGroup
	var admitted atomic.Int64
	for i := range 40 {
		writers.Go(func() {
			if putUnits(WithOwner(t.Context(), "a"), []Store{s, peer}[i%2], Key{siteA, "result", strconv.Itoa(i)}, 1, time.Hour) == nil {
				admitted.Add(1)
			}
		})
	}
	writers.Wait()
	equal(t, admitted.Load(), 8)
}

func testReclaim(t *testing.T, s, _ Store) {
	spare := 3
	s.SetBudget(Budget{Bytes: 16 * unit, Reclaim: func(ctx context.Context, site, owner string, size int64) bool {
		equal(t, size, unit)
		spare--
		return spare >= 0 && s.Delete(ctx, Key{site, "result", owner + strconv.Itoa(spare)}) == nil
	}})
	equal(t, fillShare(t, s, siteA, "a", 0), 8+3)
}

func testSumsFollowTheValues(t *testing.T, s, _ Store) {
	random := rand.New(rand.NewPCG(13, 0))
	for range 150 {
		change := Change{Key: Key{siteA, "odd: kind", strconv.Itoa(random.IntN(12))}, Force: random.IntN(4) > 0, TTL: time.Duration(random.IntN(2)) * time.Hour}
		if random.IntN(4) > 0 {
			change.Next = make([]byte, random.IntN(3*unit))
		}
		if err := s.Apply(WithOwner(t.Context(), []string{"", "user 1", "2"}[random.IntN(3)]), []Change{change})[0]; !errors.Is(err, ErrFull) && !errors.Is(err, ErrConflict) {
			ok(t, err)
		}
		var total int64
		ok(t, s.Scan(t.Context(), siteA, "odd: kind", func(id string, value []byte) error {
			total += Cost(Key{siteA, "odd: kind", id}, len(value))
			return nil
		}))
		equal(t, usageOf(t, s, siteA).Total, total)
		equal(t, total <= 16*unit, true)
	}
	for id := range 12 {
		ok(t, s.Delete(t.Context(), Key{siteA, "odd: kind", strconv.Itoa(id)}))
	}
	equal(t, usageOf(t, s, siteA), Usage{})
}

func testAnImportCounts(t *testing.T, s, _ Store) {
	larger := newFile(t)
	ok(t, putUnits(t.Context(), larger, Key{siteA, "result", "x"}, 20, time.Hour))
	var backup bytes.Buffer
	ok(t, Export(t.Context(), larger, &backup))
	_, err := Import(t.Context(), s, &backup, func(Key, []byte) error { return nil })
	ok(t, err)
	equal(t, usageOf(t, s, siteA).Total, 20*unit)
}

func TestSumsLeaveWithTheirValues(t *testing.T) {
	t.Parallel()
	server, f := redistest.Start(t, "appendonly no"), newFile(t)
	for _, s := range []Store{f, newRedis(t, RedisOptions{URL: server.URL})} {
		ok(t, putUnits(t.Context(), s, Key{siteA, "result", "x"}, 1, time.Millisecond))
	}
	eventually(t, "the sums to go", func() bool {
		f.sweep(f.handle.Load())
		return usageOf(t, f, siteA) == Usage{} && len(server.Client.Keys(t.Context(), "*usage*").Val()) == 0
	})
}
