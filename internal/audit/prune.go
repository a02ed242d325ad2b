package audit

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// cutoff says which batches go: those whose records are all before a time, and those without which
// the lane still fills its budget.
type cutoff struct {
	before time.Time
	budget uint64
}

// pruning is what one step removes from the start of a lane.
type pruning struct {
	from, to   mark
	lastRecord uint64
	// unsound means that a batch failed its check. Pruning it quietly would destroy the evidence, and
	// would let a forged time remove records.
	unsound bool
}

func (t *Trail) prune(ctx context.Context, h *head, lane int, limit cutoff) error {
	for l := &h.lanes[lane]; l.pruned.batch != l.last.batch; {
		s, err := newSigner(ctx, t.keys)
		if err != nil {
			return err
		}
		p, err := t.plan(ctx, s, h, lane, limit)
		if err != nil || p.to == p.from {
			return err
		}
		if gaveWay, err := t.remove(ctx, s, h, lane, p); gaveWay || err != nil {
			return err
		}
	}
	return nil
}

func (t *Trail) plan(ctx context.Context, s *signer, h *head, lane int, limit cutoff) (pruning, error) {
	l, log := h.lanes[lane], h.log(lane)
	p := pruning{from: l.pruned, to: l.pruned}
	// Most looks find nothing to do, so the first reads little.
	span := store.Span{From: p.from.batch + 1, To: l.last.batch, Limit: 8}
	if l.kept() > limit.budget+8*batchSpan {
		span.Limit = readBatches
	}
	exhausted := true
	err := store.Walk(ctx, t.store, h.site, log, span, func(entry store.Entry) (bool, error) {
		next, lastRecord, old := mark{entry.Seq, p.to.records, macOf(entry.Value)}, p.lastRecord, true
		for r := range decodeBatch(entry).records() {
			next.records, lastRecord, old = next.records+1, r.seq, old && r.Time.Before(limit.before)
		}
		if !old && l.last.records-min(next.records, l.last.records) < limit.budget || p.to.records-p.from.records >= choreRecords {
			exhausted = false
			return false, nil
		}
		sound, err := s.check(ctx, signedAt{h.site, log, entry.Seq, p.to.mac}, entry.Value)
		p.to, p.lastRecord, p.unsound = next, lastRecord, p.unsound || !sound
		return true, err
	})
	if exhausted && p.to != l.last {
		// The lane ends before its head says, or its count is off.
		p.to, p.unsound = l.last, true
	}
	return p, err
}

func (t *Trail) remove(ctx context.Context, s *signer, h *head, lane int, p pruning) (gaveWay bool, err error) {
	waiting, cancel := context.WithTimeout(ctx, lockPatience)
	defer cancel()
	unlock, err := t.store.Lock(waiting, store.PruneLock(h.site))
	if errors.Is(err, store.ErrUnavailable) {
		return false, err
	}
	if err != nil {
		return true, nil //nolint:nilerr // The next write or sweep tries again.
	}
	defer unlock()
	var change store.Change
	for _, log := range store.LaneLogs(chainName(h.chain), store.Lanes[lane]) {
		change.Trim = append(change.Trim, store.Trim{Log: log, Through: p.to.batch})
	}
	return false, t.amend(ctx, s, h, change, func(h *head) bool {
		l := &h.lanes[lane]
		if l.pruned != p.from {
			return false
		}
		if l.pruned = p.to; l.indexed.batch < p.to.batch {
			l.indexed = mark{batch: p.to.batch, records: p.to.records}
		}
		if lane == laneChanges {
			h.open = slices.DeleteFunc(h.open, func(seq uint64) bool { return seq <= p.lastRecord })
		}
		if p.unsound {
			h.altered = time.Now().UnixNano()
		}
		return true
	})
}
