package audit

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const (
	// sitesPerWrite keeps one round trip well within the store's timeout.
	sitesPerWrite = 2500
	// maxConflicts is how often other nodes may come first before a write counts as failed.
	maxConflicts = 40
)

// unconfirmedWrite names the last batch of a write whose answer was lost.
type unconfirmedWrite struct {
	log string
	seq uint64
	mac string
}

// shipment is one site's batches on their way to the store, the first one first.
type shipment struct {
	site      string
	batches   []*recordBatch
	conflicts int
	head      *head
	err       error
}

func (t *Trail) writeLoop() {
	flush, sum := time.NewTicker(flushEvery), time.NewTicker(sumEvery)
	defer flush.Stop()
	defer sum.Stop()
	for {
		select {
		case <-t.queue.wake:
			urgent, backlog := t.queue.takeUrgent()
			if t.flush(urgent) && backlog {
				t.flushDue()
			}
		case <-flush.C:
			// Callers who wait are not put behind other sites, whose Cluster master may be frozen.
			urgent, _ := t.queue.takeUrgent()
			t.flush(urgent)
			t.flushDue()
		case <-sum.C:
			t.writeSums()
		case done := <-t.flushes:
			t.writeSums()
			t.flushAll()
			close(done)
		case <-t.running.Done():
			t.writeSums()
			t.queue.close()
			t.flushAll()
			return
		}
	}
}

func (t *Trail) flushDue() {
	if !t.defers() {
		t.flushAll()
	}
}

func (t *Trail) flushAll() {
	if t.flush(t.queue.takeAll()) {
		t.clearSpool()
	}
}

func (t *Trail) writeSums() {
	for _, r := range t.sums.take(func(string) bool { return true }) {
		t.write(r)
	}
}

// flush ships what was taken from the queue, and reports whether all of it was stored.
func (t *Trail) flush(taken map[string][]*recordBatch) (stored bool) {
	var err error
	if len(taken) > 0 && !t.spool.recovered {
		var left map[string]*recordBatch
		left, err = t.recoverSpool(context.Background())
		for site, p := range left {
			taken[site] = slices.Insert(taken[site], 0, p)
		}
	}
	stored = true
	// In order, neighbours in the store are written together.
	for sites := range slices.Chunk(slices.Sorted(maps.Keys(taken)), sitesPerWrite) {
		shipments := make([]*shipment, len(sites))
		for i, site := range sites {
			shipments[i] = &shipment{site: site, batches: taken[site], err: err}
		}
		for len(shipments) > 0 {
			stored = stored && !slices.ContainsFunc(shipments, func(s *shipment) bool { return s.err != nil })
			if shipments = slices.DeleteFunc(shipments, t.finished); len(shipments) > 0 {
				t.ship(shipments)
			}
		}
	}
	return stored
}

// finished reports whether s needs no further round, and puts back what has failed.
func (t *Trail) finished(s *shipment) bool {
	if s.err != nil {
		if !t.failing {
			t.config.Load().log.Error("records are not reaching the store", zap.Error(s.err))
		}
		t.failing = true
		t.queue.putBack(s.site, s.batches, s.err)
		return true
	}
	for len(s.batches) > 0 && len(s.batches[0].records) == 0 {
		t.delivered(s, Intent{})
	}
	return len(s.batches) == 0
}

func (t *Trail) delivered(s *shipment, first Intent) {
	t.queue.stored(s.batches[0], first)
	s.batches, s.conflicts = s.batches[1:], 0
}

// ship tries once to store the first batch of each shipment, in two round trips for all.
func (t *Trail) ship(shipments []*shipment) {
	ctx := context.Background()
	if conflicts := shipments[0].conflicts; conflicts > 1 {
		_ = store.Backoff(ctx, conflicts/2) // ctx never ends.
	}
	t.writing.Lock()
	defer t.writing.Unlock()
	sent, changes := t.prepare(ctx, shipments)
	for i, err := range t.store.Apply(ctx, changes) {
		s := sent[i]
		switch p := s.batches[0]; {
		case err == nil:
			t.failing = false
			t.chores.note(s.head, t.config.Load())
			t.delivered(s, Intent{s.head.chain, s.head.last - uint64(len(p.records)) + 1})
		case !errors.Is(err, store.ErrConflict):
			last := changes[i].Add[len(changes[i].Add)-1]
			s.err = err
			if d := (unconfirmedWrite{last.Log, last.Seq, macOf(last.Value)}); !slices.Contains(p.unconfirmed, d) {
				p.unconfirmed = append(p.unconfirmed[max(len(p.unconfirmed)-maxUnconfirmed+1, 0):], d)
			}
		case s.conflicts == maxConflicts:
			s.err = errSlow
		default:
			s.conflicts++
		}
	}
}

// maxUnconfirmed bounds the look-ups for a store that answers reads and keeps refusing writes.
const maxUnconfirmed = 4

func (t *Trail) prepare(ctx context.Context, shipments []*shipment) (sent []*shipment, changes []store.Change) {
	keys := make([]store.Key, len(shipments))
	signer, err := newSigner(ctx, t.keys)
	for i, s := range shipments {
		keys[i], s.err = liveKey(s.site), err
	}
	if err != nil {
		return nil, nil
	}
	for i, found := range t.store.GetMany(ctx, keys) {
		s, applied := shipments[i], false
		if s.head, s.err = signer.resume(ctx, s.site, found); s.err == nil {
			applied, s.err = t.applied(ctx, s)
		}
		if applied {
			t.delivered(s, Intent{})
		} else if s.err == nil {
			s.batches[0].taken, s.head.spooled = true, t.spool.last
			entries := s.head.extend(signer, s.batches[0])
			next := signer.sign(signedAt{site: s.site}, s.head.encode())
			sent, changes = append(sent, s), append(changes, store.Change{Key: keys[i], Old: found.Value, Next: next, Add: entries})
		}
	}
	return sent, changes
}

// applied looks for a write of the batch whose answer was lost. One that arrives later still
// changes the head, so that the next write conflicts and the look is repeated.
func (t *Trail) applied(ctx context.Context, s *shipment) (bool, error) {
	for _, d := range s.batches[0].unconfirmed {
		entries, err := t.store.Read(ctx, s.site, d.log, store.Span{From: d.seq, To: d.seq, Limit: 1})
		if err != nil || len(entries) == 1 && macOf(entries[0].Value) == d.mac {
			return err == nil, err
		}
	}
	return false, nil
}

// extend numbers the batch's records, and returns them as batches chained to the lanes.
func (h *head) extend(s *signer, p *recordBatch) (entries []store.Entry) {
	for span := range slices.Chunk(p.records, batchSpan) {
		for lane := range laneCount {
			if entry := h.batch(s, lane, p.data, span); entry.Value != nil {
				entries = append(entries, entry)
			}
		}
		for _, item := range span {
			if h.last++; item.done != nil {
				h.open = append(h.open, h.last)
			} else if item.closes.chain == h.chain {
				h.open = slices.DeleteFunc(h.open, func(seq uint64) bool { return seq == item.closes.seq })
			}
		}
	}
	return entries
}

func (h *head) batch(s *signer, lane int, data []byte, span []queued) (entry store.Entry) {
	end := &h.lanes[lane].last
	seq := h.last
	for _, item := range span {
		if seq++; item.lane != lane {
			continue
		}
		if entry.Value == nil {
			room := span[len(span)-1].end - item.start + len(span) + 2*signatureBytes
			entry = store.Entry{Log: h.log(lane), Seq: seq, Value: appendNumber(make([]byte, 0, room), end.batch)}
		}
		entry.Value = append(appendNumber(entry.Value, seq-entry.Seq), data[item.start:item.end]...)
		end.records++
	}
	if entry.Value != nil {
		entry.Value = s.sign(signedAt{h.site, entry.Log, entry.Seq, end.mac}, entry.Value)
		end.batch, end.mac = entry.Seq, macOf(entry.Value)
	}
	return entry
}
