package audit

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const (
	firstSweep = time.Minute
	sweepEvery = time.Hour
	// choreRecords bounds one step of indexing or pruning, during which nothing else is written.
	choreRecords = 16 * segmentRecords
	// lockPatience is how long pruning waits for another node, a check or an export, before it gives way.
	lockPatience = 100 * time.Millisecond
)

// chores lists the sites whose trail is due for indexing or pruning.
type chores struct {
	wake chan struct{}
	mu   sync.Mutex
	due  map[string]struct{}
}

// budget is the number of records that a lane keeps, at least.
func (c *config) budget(lane int) uint64 {
	return [laneCount]uint64{laneChanges: c.maxChanges, laneCalls: c.maxRecords, laneAnonymous: min(anonymousRecords, c.maxRecords)}[lane]
}

// overflows leaves some slack, so that a full lane is not pruned after every write.
func overflows(kept, budget uint64) bool { return kept > budget+min(budget/10, segmentRecords) }

func (c *chores) note(h *head, limits *config) {
	for i, l := range h.lanes {
		if l.last.records-l.indexed.records < segmentRecords && !overflows(l.kept(), limits.budget(i)) {
			continue
		}
		c.mu.Lock()
		c.due[h.site] = struct{}{}
		c.mu.Unlock()
		signal(c.wake)
	}
}

func (c *chores) take() (sites []string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	sites, c.due = slices.Collect(maps.Keys(c.due)), map[string]struct{}{}
	return sites
}

func (t *Trail) choreLoop() {
	sweep := time.NewTimer(firstSweep)
	defer sweep.Stop()
	for {
		var err error
		select {
		case <-t.chores.wake:
			err = t.maintainAll(t.running, t.chores.take())
		case <-sweep.C:
			var sites []string
			if sites, err = t.store.Sites(t.running); err == nil {
				err = t.maintainAll(t.running, append(sites, "", store.Hubs))
			}
			sweep.Reset(min(sweepEvery, max(firstSweep, t.config.Load().retention/10)))
		case <-t.running.Done():
			return
		}
		if err != nil && t.running.Err() == nil {
			t.config.Load().log.Error("indexing or pruning the records failed, and will be tried again", zap.Error(err))
		}
	}
}

// maintainAll returns the last error. One site's failure does not stop the others: it may be one master's in a Cluster.
func (t *Trail) maintainAll(ctx context.Context, sites []string) (err error) {
	for _, site := range sites {
		err = cmp.Or(t.maintain(ctx, site), err)
	}
	return err
}

// maintain indexes and prunes a site's chains. They share its budgets, the newest first.
func (t *Trail) maintain(ctx context.Context, site string) error {
	heads, err := t.readHeads(ctx, site)
	if err != nil {
		return err
	}
	limits := t.config.Load()
	for lane := range laneCount {
		budget := limits.budget(lane)
		for _, h := range heads {
			if err := t.index(ctx, h, lane); err != nil {
				return err
			}
			if err := t.prune(ctx, h, lane, cutoff{time.Now().Add(-limits.retention), budget}); err != nil {
				return err
			}
			budget -= min(budget, h.lanes[lane].kept())
		}
	}
	return nil
}

// amend changes a chain's head as it now stands, and updates h to match. If edit returns false, another
// node has done the work, and nothing is changed.
func (t *Trail) amend(ctx context.Context, s *signer, h *head, change store.Change, edit func(*head) bool) error {
	t.writing.Lock()
	defer t.writing.Unlock()
	if change.Key = liveKey(h.site); !h.live {
		change.Key.ID = chainName(h.chain)
	}
	for attempt := 0; ; attempt++ {
		found := t.store.GetMany(ctx, []store.Key{change.Key})[0]
		now, err := s.resume(ctx, h.site, found)
		if err != nil {
			return err
		}
		if now.chain != h.chain {
			h.lanes = [laneCount]lane{}
			return nil
		}
		now.live = h.live
		if *h = *now; !edit(h) {
			return nil
		}
		if change.Old, change.Next = found.Value, nil; !h.spent(t.config.Load().retention) {
			change.Next = s.sign(signedAt{site: h.site}, h.encode())
		}
		if err := t.store.Apply(ctx, []store.Change{change})[0]; !errors.Is(err, store.ErrConflict) || attempt == maxConflicts {
			return err
		}
	}
}

// spent reports whether nothing is left that h could vouch for or warn of.
func (h *head) spent(retention time.Duration) bool {
	return !slices.ContainsFunc(h.lanes[:], func(l lane) bool { return l.last.batch != l.pruned.batch }) &&
		!h.alteredWithin(retention)
}

func (t *Trail) index(ctx context.Context, h *head, lane int) error {
	for l := &h.lanes[lane]; l.last.records-l.indexed.records >= segmentRecords; {
		s, err := newSigner(ctx, t.keys)
		if err != nil {
			return err
		}
		var change store.Change
		start, current := l.indexed, newSegment(l.indexed)
		err = t.batches(ctx, h, lane, store.Span{From: start.batch + 1, To: l.last.batch}, func(b *batch) bool {
			if current.add(b); current.full() {
				for log, body := range map[string][]byte{h.log(lane) + store.IndexSuffix: current.index(), h.log(lane) + store.SummarySuffix: current.summary()} {
					change.Add = append(change.Add, store.Entry{Log: log, Seq: b.number, Value: s.sign(signedAt{site: h.site, log: log, seq: b.number}, body)})
				}
				current = newSegment(current.to)
			}
			return current.from.records-start.records < choreRecords
		})
		if err != nil || len(change.Add) == 0 {
			return err
		}
		err = t.amend(ctx, s, h, change, func(*head) bool {
			if l.indexed != start {
				return false
			}
			l.indexed = current.from
			return true
		})
		if err != nil {
			return err
		}
	}
	return nil
}
