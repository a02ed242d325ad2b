package ratelimit

import (
	"math/rand/v2"
	"runtime"
	"slices"
	"strconv"
	"testing"
	"time"
)

func heap() int64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// TestFloodForgetsNoLockout is not parallel, since it weighs the heap.
func TestFloodForgetsNoLockout(t *testing.T) {
	const addresses = 1_000_000
	address := func(i, count int) Counter { return hourly("ip 2001:db8:"+strconv.Itoa(i)+"::/64", count) }
	m, before := newMemory(t), heap()
	nearlyLocked, quota := hourly("user alice", 5), hourly("token", 2)
	for range 4 {
		fail(m, site, nearlyLocked)
	}
	admit(m, site, quota)
	// Every address is locked out. Some also leave a failure that locks nobody out.
	for i := range addresses {
		if fail(m, site, address(i, 1)); i%10 == 0 {
			fail(m, site, address(-i-1, 100))
		}
	}
	// The collector lets the process grow to twice this.
	grown := heap() - before
	if t.Logf("the heap grew by %d MB", grown>>20); grown > 24<<20 {
		t.Fail()
	}
	for i := 0; i < addresses; i += 7 {
		if !locked(m, site, address(i, 1)) {
			t.Fatalf("the lockout of address %d was forgotten", i)
		}
	}
	_, began := fail(m, site, nearlyLocked)
	equal(t, began, []Counter{nearlyLocked})
	equal(t, locked(m, otherSite, address(addresses-1, 1)), false)
	equal(t, [2]bool{admit(m, site, quota).Wait > 0, admit(m, site, quota).Wait > 0}, [2]bool{false, true})

	equal(t, must(m.Unlock(t.Context(), site, func(string) bool { return true })) > addresses-20, true)
	equal(t, locked(m, site, address(addresses-1, 1)), false)
}

func TestSweepFreesWhatHasEnded(t *testing.T) {
	t.Parallel()
	m := newMemory(t)
	admit(m, site, hourly("token", 5))
	fail(m, site, hourly("locked", 1), hourly("failing", 5))
	begin(m, hourly("guess", 5)).Release(t.Context())
	m.overflow[site] = &overflow{}
	m.overflow[site].add(counterKey{}, time.Hour)
	sizes := func() [5]int {
		return [5]int{len(m.quotas), len(m.failures), len(m.lockouts), len(m.overflow), len(m.inFlight)}
	}
	m.sweep()
	equal(t, sizes(), [5]int{1, 1, 1, 1, 0})
	m.start = m.start.Add(-time.Hour)
	m.sweep()
	equal(t, sizes(), [5]int{})
}

// TestWindowAgreesWithAFullLog checks both bounds: never too many, and never refused for more than a grain too long.
func TestWindowAgreesWithAFullLog(t *testing.T) {
	t.Parallel()
	random := rand.New(rand.NewPCG(1, 2))
	for _, count := range []int{1, 7, 1024, 5000} {
		limit := Limit{count, time.Minute}
		var w window
		var log []time.Duration
		var now time.Duration
		for range 40_000 {
			now += time.Duration(random.ExpFloat64() * float64(limit.Window) / float64(2*count))
			since := func(span time.Duration) int { at, _ := slices.BinarySearch(log, now-span+1); return len(log) - at }
			if wait := w.wait(now, limit); wait > 0 {
				equal(t, since(limit.Window+limit.grain()) >= count, true)
				continue
			}
			w.add(now, limit)
			log = append(log, now)
			equal(t, since(limit.Window) <= count && len(w.entries) <= 1026, true)
		}
	}
}

func BenchmarkAdmitInMemory(b *testing.B) {
	m, quotas := newMemory(b), []Counter{{"token", Limit{1e9, time.Minute}}}
	for b.Loop() {
		equal(b, must(m.Admit(b.Context(), site, Precondition{}, quotas)).Wait, 0)
	}
}
