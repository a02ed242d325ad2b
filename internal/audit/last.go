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
func (t *Trail) LastCall(ctx context.Context, site string) (time.Time, error) {
	return t.outermostCall(ctx, site, true)
}

// FirstCall returns the time of the oldest call that is stored for the site, or zero. It is as light as LastCall.
func (t *Trail) FirstCall(ctx context.Context, site string) (time.Time, error) {
	return t.outermostCall(ctx, site, false)
}

// outermostCall looks in the first or the last batch of each lane that has any calls.
func (t *Trail) outermostCall(ctx context.Context, site string, last bool) (at time.Time, err error) {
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
					found = found || r.Event == EventCall
					if r.Event == EventCall && (at.IsZero() || r.Time.After(at) == last) {
						at = r.Time
					}
				}
				read++
				return !found && read < lastCallBatches, nil
			})
		}
	}
	return at, err
}
