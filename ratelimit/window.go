package ratelimit

import (
	"slices"
	"time"
)

// window holds the events of one counter, oldest first. Times count from the limiter's start.
type window struct {
	entries []entry
	total   int
	// worth orders windows for eviction: later for one that is newer or nearer to its limit.
	worth time.Duration
}

type entry struct {
	at    time.Duration
	count int
}

func (w *window) used(now time.Duration, limit Limit) int {
	if w == nil {
		return 0
	}
	for len(w.entries) > 0 && w.entries[0].at+limit.Window <= now {
		w.total -= w.entries[0].count
		w.entries = w.entries[1:]
	}
	return w.total
}

// wait is the time until there is room for one more event.
func (w *window) wait(now time.Duration, limit Limit) time.Duration {
	excess := w.used(now, limit) - limit.Count
	if excess < 0 {
		return 0
	}
	last := slices.IndexFunc(w.entries, func(e entry) bool { excess -= e.count; return excess < 0 })
	return w.entries[last].at + limit.Window - now
}

func (w *window) add(now time.Duration, limit Limit) {
	w.total = w.used(now, limit) + 1
	w.worth = now + limit.Window/time.Duration(limit.Count)*time.Duration(min(w.total, limit.Count))
	if last := len(w.entries) - 1; last >= 0 && w.entries[last].at/limit.grain() == now/limit.grain() {
		w.entries[last] = entry{now, w.entries[last].count + 1}
		return
	}
	w.entries = append(w.entries, entry{now, 1})
}

// windows is a bounded table of them.
type windows map[counterKey]*window

func (t windows) add(key counterKey, now time.Duration, limit Limit, most int) {
	w := t[key]
	if w == nil {
		if len(t) >= most {
			t.evict()
		}
		w = &window{}
		t[key.owned()] = w
	}
	w.add(now, limit)
}

// evict drops the least of a few windows. Go starts each walk of a map at a random place.
func (t windows) evict() {
	const sample = 8
	var victim counterKey
	var least *window
	seen := 0
	for key, w := range t {
		if least == nil || w.worth < least.worth {
			victim, least = key, w
		}
		if seen++; seen == sample {
			break
		}
	}
	delete(t, victim)
}

func (t windows) sweep(now time.Duration) {
	for key, w := range t {
		if w.used(now, Limit{Window: key.window}) == 0 {
			delete(t, key)
		}
	}
}
