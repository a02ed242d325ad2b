package audit

import (
	"context"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// lastCallBatches bounds how far back LastCall looks among other records.
const lastCallBatches = 64

// LastCall returns the time of the site's newest stored call, or zero. It is for lists of thousands of sites: it reads little,
// and does not wait for the records that are on their way.
func (t *Trail) LastCall(ctx context.Context, site string) (last time.Time, err error) {
	err = t.outerCalls(ctx, site, true, func(at time.Time) {
		if at.After(last) {
			last = at
		}
	})
	return last, err
}

// outerCalls visits the calls in the first or the last batch of each lane that has any.
func (t *Trail) outerCalls(ctx context.Context, site string, last bool, each func(at time.Time)) error {
	heads, err := t.readHeads(ctx, site)
	for _, h := range heads {
		for _, lane := range []int{laneCalls, laneChanges} {
			l, read, found := h.lanes[lane], 0, false
			if err != nil || l.kept() == 0 {
				continue
			}
			span := store.Span{From: l.pruned.batch + 1, To: l.last.batch, Reverse: last, Limit: 2}
			err = store.Walk(ctx, t.store, site, h.log(lane), span, func(entry store.Entry) (bool, error) {
				for r := range decodeBatch(entry).records() {
					if r.Event == EventCall {
						found = true
						each(r.Time)
					}
				}
				read++
				return !found && read < lastCallBatches, nil
			})
		}
	}
	return err
}

// FirstCall returns the time of the oldest call that is stored for the site, or zero. It is as light as LastCall.
func (t *Trail) FirstCall(ctx context.Context, site string) (first time.Time, err error) {
	err = t.outerCalls(ctx, site, false, func(at time.Time) {
		if first.IsZero() || at.Before(first) {
			first = at
		}
	})
	return first, err
}

// Drain is Flush that also gives other nodes the time to store what they hold, so that none of it follows a move or an erasure.
func (t *Trail) Drain() {
	if _, embedded := t.store.(*store.File); !embedded {
		time.Sleep(2 * flushEvery)
	}
	t.Flush()
}
