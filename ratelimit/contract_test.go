package ratelimit

import (
	"context"
	"errors"
	"fmt"
	"reflect"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const site, otherSite = "https://a.example", "https://b.example"

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func hourly(name string, count int) Counter { return Counter{name, Limit{count, time.Hour}} }

func newRedis(t testing.TB, options store.RedisOptions) *Redis {
	s := must(store.NewRedis(options))
	t.Cleanup(func() { _ = s.Close() })
	return NewRedis(s)
}

func newMemory(t testing.TB) *Memory {
	m := NewMemory()
	t.Cleanup(m.Close)
	return m
}

// nodes are limiters that share their counts.
type nodes [3]Limiter

// each runs do many times at once, on all nodes, and counts the times that it returns true.
func (n nodes) each(times int, do func(Limiter) bool) int {
	var count atomic.Int64
	var all sync.WaitGroup
	for i := range times {
		all.Go(func() {
			if do(n[i%len(n)]) {
				count.Add(1)
			}
		})
	}
	all.Wait()
	return int(count.Load())
}

func admit(l Limiter, site string, quotas ...Counter) Verdict {
	return must(l.Admit(context.Background(), site, Precondition{}, quotas))
}

func fail(l Limiter, site string, lockouts ...Counter) (locked bool, began []Counter) {
	wait, began, err := l.Fail(context.Background(), site, lockouts)
	return must(wait, err) > 0, began
}

func locked(l Limiter, site string, lockouts ...Counter) bool {
	return must(l.Locked(context.Background(), site, lockouts)) > 0
}

func begin(l Limiter, lockouts ...Counter) *Attempt {
	a, _, err := l.Begin(context.Background(), site, lockouts)
	return must(a, err)
}

func TestContract(t *testing.T) {
	t.Parallel()
	shared := func(options store.RedisOptions) func(*testing.T) nodes {
		return func(t *testing.T) nodes {
			own := options
			own.Prefix += t.Name()
			return nodes{newRedis(t, own), newRedis(t, own), newRedis(t, own)}
		}
	}
	for name, open := range map[string]func(*testing.T) nodes{
		"memory":  func(t *testing.T) nodes { m := newMemory(t); return nodes{m, m, m} },
		"redis":   shared(store.RedisOptions{URL: redistest.StartACL(t).URL, Prefix: redistest.ACLPrefix}),
		"cluster": shared(store.RedisOptions{Cluster: redistest.StartCluster(t).Addrs()}),
	} {
		for part, test := range map[string]func(*testing.T, nodes){
			"exact in sum": testExactInSum, "all or none": testAllOrNone, "rolling": testRolling, "lockout": testLockout,
			"lockout ends": testLockoutEnds, "guesses": testGuesses, "unlock": testUnlock,
		} {
			t.Run(name+" "+part, func(t *testing.T) { test(t, open(t)) })
		}
	}
}

func testExactInSum(t *testing.T, n nodes) {
	// The larger limit shares entries between calls.
	for _, limit := range []int{40, 1100} {
		quota := hourly(fmt.Sprint("site ", limit), limit)
		equal(t, n.each(limit+60, func(l Limiter) bool { return admit(l, site, quota) == Verdict{} }), limit)
		verdict := admit(n[0], site, quota)
		equal(t, verdict.Counter, quota)
		equal(t, verdict.Wait > 50*time.Minute && verdict.Wait <= time.Hour, true)
		equal(t, admit(n[0], otherSite, quota), Verdict{})
	}
}

func testAllOrNone(t *testing.T, n nodes) {
	narrow, wide, daily := hourly("token", 1), hourly("user", 2), Counter{"user", Limit{2, 24 * time.Hour}}
	equal(t, admit(n[0], site, wide, narrow, hourly("user", 9), daily, hourly("off", 0)), Verdict{})
	equal(t, admit(n[1], site, wide, narrow, daily).Counter, narrow)
	equal(t, admit(n[2], site, wide, daily), Verdict{})
	equal(t, admit(n[0], site, wide, daily, narrow).Counter, daily)
	equal(t, admit(n[0], site), Verdict{})
	// A reload may change the count, and what was used still counts.
	equal(t, admit(n[0], site, hourly("user", 1)).Wait > 0, true)
	equal(t, admit(n[0], site, hourly("user", 3)), Verdict{})
}

// testRolling knows only that each call was charged between its start and its end, so load cannot fail it.
func testRolling(t *testing.T, n nodes) {
	quota := Counter{"token", Limit{4, 80 * time.Millisecond}}
	var starts []time.Time
	for len(starts) < 14 {
		start := time.Now()
		if admit(n[len(starts)%len(n)], site, quota).Wait > 0 {
			time.Sleep(time.Millisecond)
			continue
		}
		if earlier := len(starts) - quota.Limit.Count; earlier >= 0 && time.Since(starts[earlier]) < quota.Limit.Window {
			t.Fatalf("five calls were admitted within %v", time.Since(starts[earlier]))
		}
		starts = append(starts, start)
		time.Sleep(time.Duration(len(starts)%3) * 10 * time.Millisecond)
	}
}

func testLockout(t *testing.T, n nodes) {
	ip, user := hourly("ip", 4), hourly("user "+strings.Repeat("x", 9000), 2)
	for i, want := range [][]Counter{nil, {user}} {
		equal(t, locked(n[i], site, ip, user), false)
		_, began := fail(n[i], site, ip, user)
		equal(t, began, want)
	}
	equal(t, [3]bool{locked(n[2], site, ip, user), locked(n[2], site, ip), locked(n[2], otherSite, user)}, [3]bool{true, false, false})
	// Failures during a lockout are not counted, so the address has two left.
	equal(t, n.each(9, func(l Limiter) bool { refused, _ := fail(l, site, ip, user); return refused }), 9)
	equal(t, n.each(9, func(l Limiter) bool { refused, _ := fail(l, site, ip); return !refused }), 2)
}

func testLockoutEnds(t *testing.T, n nodes) {
	once, twice := Counter{"a", Limit{1, 30 * time.Millisecond}}, Counter{"b", Limit{2, 30 * time.Millisecond}}
	for range 2 {
		_, began := fail(n[0], site, once, twice)
		equal(t, began, []Counter{once})
		time.Sleep(35 * time.Millisecond)
		equal(t, locked(n[1], site, once, twice), false)
	}
}

func testGuesses(t *testing.T, n nodes) {
	lockouts := []Counter{hourly("ip", 100), hourly("user", 5)}
	var inFlight, began atomic.Int64
	equal(t, n.each(50, func(l Limiter) bool {
		a := begin(l, lockouts...)
		defer a.Release(t.Context())
		defer inFlight.Add(-1)
		within := inFlight.Add(1) <= 5
		time.Sleep(time.Millisecond)
		return within
	}), 50)

	gone, hangUp := context.WithCancel(t.Context())
	hangUp()
	equal(t, n.each(50, func(l Limiter) bool {
		a := begin(l, lockouts...)
		if a != nil {
			began.Add(int64(len(must(a.Fail(gone)))))
			a.Release(gone)
		}
		return a != nil
	}), 5)
	equal(t, began.Load(), 1)

	single := hourly("single", 1)
	defer begin(n[0], single).Release(t.Context())
	_, _, err := n[1].Begin(gone, site, []Counter{single})
	equal(t, errors.Is(err, context.Canceled), true)
}

func testUnlock(t *testing.T, n nodes) {
	alice, failing, bob, quota := hourly("user alice 1", 1), hourly("user alice 2", 2), hourly("user bob 1", 1), hourly("user alice", 1)
	fail(n[0], site, alice, failing, bob)
	fail(n[0], otherSite, alice)
	admit(n[0], site, quota)
	equal(t, must(n[1].Unlock(t.Context(), site, func(name string) bool { return strings.HasPrefix(name, "user alice") })), 1)
	fail(n[0], site, failing)
	equal(t, [3]bool{locked(n[2], site, alice, failing), locked(n[2], site, bob), locked(n[2], otherSite, alice)}, [3]bool{false, true, true})
	equal(t, admit(n[2], site, quota).Counter, quota)
}
