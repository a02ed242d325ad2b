package audit

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func TestRecordsOfChangesHaveABound(t *testing.T) {
	onBothStores(t, func(t *testing.T, s store.Store) {
		trail := newTrail(t, s)
		for maxRecords, want := range map[int]uint64{0: 6_000_000, 100: 6_000_000, 9_000_000: 9_000_000} {
			trail.limit(0, maxRecords)
			equal(t, trail.config.Load().budget(laneChanges), want)
		}
		limits := *trail.config.Load()
		limits.maxChanges = 500
		trail.config.Store(&limits)
		for id := range 2000 {
			r := call(id)
			r.Change = "chg_1"
			trail.Write(r)
		}
		trail.maintained()
		kept := trail.all(Filter{}, MaxPage)
		equal(t, len(kept) >= 500 && len(kept) < 500+batchSpan, true)
		equal(t, kept[0].RequestID, "r1999")
		intact(t, trail, len(kept))
	})
}
