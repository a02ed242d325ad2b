package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Move gives all values and records of one site to another, in place of any under the same keys, but for the values that stay.
// The site may be in use: what it records from now on starts a new chain, which stays. After a failure, run it again.
func Move(ctx context.Context, s Store, from, to string, stays func(Key, []byte) bool) error {
	return mover{s, from, to, stays}.run(Unlimited(ctx))
}

// Erase is Move to nowhere. It works on a store that is full.
func Erase(ctx context.Context, s Store, site string, stays func(Key, []byte) bool) error {
	return mover{store: s, from: site, stays: stays}.run(Urgent(ctx))
}

type mover struct {
	store    Store
	from, to string
	stays    func(Key, []byte) bool
}

const (
	// movedAtOnce bounds one write, so that other sites' writes get their turn.
	movedAtOnce = 500
	// movePasses bounds how often a move starts over for values that changed under it.
	movePasses = 10
)

func (m mover) run(ctx context.Context) error {
	if err := m.trail(ctx); err != nil {
		return err
	}
	for range movePasses {
		if err := m.values(ctx); !errors.Is(err, ErrConflict) {
			return err
		}
	}
	return fmt.Errorf("%w: the values of %s keep changing", ErrUnavailable, m.from)
}

// values returns ErrConflict if some were written meanwhile. Those are in both places.
func (m mover) values(ctx context.Context) error {
	groups, err := m.store.groups(ctx, false)
	if err != nil {
		return err
	}
	var batch moveBatch
	for _, g := range slices.DeleteFunc(groups, func(g group) bool { return g.site != m.from || g.name == HeadKind }) {
		err := m.store.items(ctx, g.site, g.name, func(it item) error {
			if key := (Key{g.site, g.name, it.id}); m.stays(key, it.value) || !batch.add(key, it, m.to) {
				return nil
			}
			return batch.flush(ctx, m.store)
		})
		if err != nil {
			return err
		}
	}
	return cmp.Or(batch.flush(ctx, m.store), batch.changed)
}

// moveBatch gathers values into writes of a bounded size.
type moveBatch struct {
	puts, deletions []Change
	bytes           int
	changed         error
}

func (b *moveBatch) add(key Key, it item, to string) (full bool) {
	if b.deletions = append(b.deletions, Change{Key: key, Old: it.value}); to != "" {
		b.puts = append(b.puts, Change{Key: Key{to, key.Kind, key.ID}, Force: true, Next: it.value, TTL: it.ttl})
	}
	b.bytes += len(it.value)
	return len(b.deletions) >= movedAtOnce || b.bytes >= pageBytes
}

// flush deletes only what the other site holds.
func (b *moveBatch) flush(ctx context.Context, s Store) error {
	for _, changes := range [][]Change{b.puts, b.deletions} {
		if len(changes) == 0 {
			continue
		}
		for _, err := range s.Apply(ctx, changes) {
			if errors.Is(err, ErrConflict) {
				b.changed = err
			} else if err != nil {
				return err
			}
		}
	}
	b.puts, b.deletions, b.bytes = nil, nil, 0
	return nil
}

// trail leaves no head without its records at either site, wherever it is cut short.
func (m mover) trail(ctx context.Context) error {
	unlock, err := m.store.Lock(ctx, PruneLock(m.from))
	if err == nil {
		defer unlock()
	} else if m.to != "" { // A Redis that is full gives no lock.
		return err
	}
	if err := m.closeChain(ctx); err != nil {
		return err
	}
	// Logs are listed before heads, so that a chain that starts meanwhile is known as the live one.
	logs, err := m.store.Logs(ctx, m.from)
	if err != nil {
		return err
	}
	var puts, deletions []Change
	err = m.store.Scan(ctx, m.from, HeadKind, func(id string, head []byte) error {
		if id == LiveHead {
			logs = slices.DeleteFunc(logs, func(log string) bool { return strings.HasPrefix(log, chainOf(head)) })
		} else {
			puts = append(puts, Change{Key: Key{m.to, HeadKind, id}, Force: true, Next: head})
			deletions = append(deletions, Change{Key: Key{m.from, HeadKind, id}, Force: true})
		}
		return nil
	})
	if err == nil && m.to != "" {
		if err = m.eachPage(ctx, logs, m.copyPage); err == nil && len(puts) > 0 {
			err = cmp.Or(m.store.Apply(ctx, puts)...)
		}
	}
	if err == nil && len(deletions) > 0 {
		err = cmp.Or(m.store.Apply(ctx, deletions)...)
	}
	if err != nil {
		return err
	}
	return m.eachPage(ctx, logs, m.trimPage)
}

// closeChain ends the chain that the site is writing, which then stands as an imported one does.
func (m mover) closeChain(ctx context.Context) error {
	live := Key{m.from, HeadKind, LiveHead}
	for attempt := 0; ; attempt++ {
		head, err := m.store.Get(ctx, live)
		if errors.Is(err, ErrNotFound) {
			return nil
		}
		if err == nil {
			err = m.store.Put(ctx, Key{m.from, HeadKind, chainOf(head)}, head, 0)
		}
		if err != nil {
			return err
		}
		if closed, err := m.store.Swap(ctx, live, head, nil, 0); closed || err != nil {
			return err
		}
		if err := Backoff(ctx, attempt); err != nil {
			return err
		}
	}
}

func (m mover) eachPage(ctx context.Context, logs []string, change func(page []Entry) Change) error {
	for _, log := range logs {
		for span := (Span{To: MaxSeq, Limit: movedAtOnce}); ; {
			page, err := m.store.Read(ctx, m.from, log, span)
			if err == nil && len(page) > 0 {
				err = m.store.Apply(ctx, []Change{change(page)})[0]
			}
			if err != nil {
				return err
			}
			if len(page) < span.Limit {
				break
			}
			span.From = page[len(page)-1].Seq + 1
		}
	}
	return nil
}

// Entries need a value to change with them. Deleting one that nothing ever holds will do.

func (m mover) copyPage(page []Entry) Change {
	return Change{Key: Key{m.to, HeadKind, "move"}, Force: true, Add: page}
}

func (m mover) trimPage(page []Entry) Change {
	return Change{Key: Key{m.from, HeadKind, "move"}, Force: true, Trim: []Trim{{page[0].Log, page[len(page)-1].Seq}}}
}
