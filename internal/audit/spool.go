package audit

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// Extending a chain costs the embedded store a page or two, however few the records. So when very
// many sites have a few each, those stay in the queue for some seconds more, to share a batch.
// Meanwhile one write puts them all into the spool, from which they are read back after a crash.
// Redis has no spool, since other nodes would not see what is in it.
const (
	spoolSites   = 64
	spoolRecords = 32
	spoolAge     = 6 * time.Second
	spoolBytes   = 8 << 20
)

// spool lists the stored entries. An entry holds, for each site, its URL, a count, and that many
// records. Only the writer uses it.
type spool struct {
	recovered bool
	// entries are numbered by the time. All of a site's spooled records are in its first batch, so
	// a head that has been extended since an entry was made has that entry's records.
	entries []uint64
	last    uint64
	bytes   int
}

func spoolKey(number uint64) store.Key {
	return store.Key{Kind: store.SpoolKind, ID: fmt.Sprintf("%016x", number)}
}

// defers spools what can wait, ships the rest, and reports false if all is to be shipped now.
func (t *Trail) defers() bool {
	sp := &t.spool
	if _, embedded := t.store.(*store.File); !embedded || !sp.recovered || sp.bytes > spoolBytes ||
		len(sp.entries) > 0 && time.Since(time.Unix(0, int64(sp.entries[0]))) > spoolAge {
		return false
	}
	entry, rest, crowded := t.queue.spool()
	if !crowded {
		return false
	}
	var err error
	if len(entry) > 0 {
		sp.last, sp.bytes = max(sp.last+1, uint64(time.Now().UnixNano())), sp.bytes+len(entry)
		sp.entries = append(sp.entries, sp.last)
		err = t.putSpool(context.Background(), entry)
	}
	t.flush(rest)
	return err == nil
}

func (t *Trail) putSpool(ctx context.Context, entry []byte) error {
	s, err := newSigner(ctx, t.keys)
	if err != nil {
		return err
	}
	return t.store.Put(ctx, spoolKey(t.spool.last), s.sign(signedAt{log: store.SpoolKind, seq: t.spool.last}, entry), 0)
}

// spool encodes the new records of the batches that can wait, and takes the others.
func (q *queue) spool() (entry []byte, rest map[string][]*recordBatch, crowded bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.bySite) <= spoolSites {
		return nil, nil, false
	}
	entry, rest = make([]byte, 0, q.bytes), map[string][]*recordBatch{}
	for site, batches := range q.bySite {
		p := batches[0]
		if _, urgent := q.urgent[site]; urgent || len(batches) > 1 || p.taken || len(p.records) >= spoolRecords {
			rest[site] = batches
			delete(q.bySite, site)
			continue
		}
		if p.spooled == len(p.records) {
			continue
		}
		entry = appendNumber(appendText(entry, site), len(p.records)-p.spooled)
		for _, item := range p.records[p.spooled:] {
			entry = appendNumber(appendNumber(appendNumber(entry, item.lane), item.closes.chain), item.closes.seq)
			entry = append(appendNumber(entry, item.end-item.start), p.data[item.start:item.end]...)
		}
		q.bytes -= p.bytes
		p.spooled, p.bytes = len(p.records), 0
	}
	return entry, rest, true
}

// clearSpool is for when all that was queued has been stored. After a failure, the entries stay listed.
func (t *Trail) clearSpool() {
	var changes []store.Change
	for _, number := range t.spool.entries {
		changes = append(changes, store.Change{Key: spoolKey(number), Force: true})
	}
	if errors.Join(t.store.Apply(context.Background(), changes)...) == nil {
		t.spool.entries, t.spool.bytes = nil, 0
	}
}

// recoverSpool returns what a crash left in the spool and not in the chains.
func (t *Trail) recoverSpool(ctx context.Context) (map[string]*recordBatch, error) {
	s, err := newSigner(ctx, t.keys)
	if err != nil {
		return nil, err
	}
	left, found := map[string]*recordBatch{}, spool{recovered: true}
	err = t.store.Scan(ctx, "", store.SpoolKind, func(id string, value []byte) error {
		found.last, _ = strconv.ParseUint(id, 16, 64) // Any other id fails the check.
		found.entries = append(found.entries, found.last)
		sound, err := s.check(ctx, signedAt{log: store.SpoolKind, seq: found.last}, value)
		if !sound {
			return err
		}
		return t.unspool(ctx, found.last, reader{rest: string(unsigned(value))}, left)
	})
	if err != nil {
		return nil, err
	}
	t.spool = found
	return left, nil
}

func (t *Trail) unspool(ctx context.Context, number uint64, entry reader, left map[string]*recordBatch) error {
	for entry.rest != "" {
		site, count := entry.text(), entry.number()
		value, err := store.Lookup(ctx, t.store, liveKey(site))
		if err != nil {
			return err
		}
		p := &recordBatch{taken: true}
		if h := decodeHead(site, value); h == nil || h.spooled < number {
			p = cmp.Or(left[site], p)
			left[site] = p
		}
		for range count {
			item := queued{lane: int(entry.number()), closes: Intent{entry.number(), entry.number()}, start: len(p.data)}
			p.data = append(p.data, entry.text()...)
			item.end = len(p.data)
			p.records = append(p.records, item)
		}
	}
	return nil
}
