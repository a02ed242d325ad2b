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

// values returns ErrConflict if some were written meanwhile. Both sites then have those.
func (m mover) values(ctx context.Context) error {
	groups, err := m.store.groups(ctx, false)
	if err != nil {
		return err
	}
	var puts, deletions []Change
	var size int
	var changed error
	// flush deletes only what the other site holds.
	flush := func() error {
		if err := cmp.Or(m.store.Apply(ctx, puts)...); err != nil {
			return err
		}
		for _, err := range m.store.Apply(ctx, deletions) {
			if errors.Is(err, ErrConflict) {
				changed = err
			} else if err != nil {
				return err
			}
		}
		puts, deletions, size = nil, nil, 0
		return nil
	}
	for _, g := range slices.DeleteFunc(groups, func(g group) bool { return g.site != m.from || g.name == HeadKind }) {
		err := m.store.items(ctx, g.site, g.name, func(it item) error {
			key := Key{g.site, g.name, it.id}
			if m.stays(key, it.value) {
				return nil
			}
			if deletions = append(deletions, Change{Key: key, Old: it.value}); m.to != "" {
				puts = append(puts, Change{Key: Key{m.to, g.name, it.id}, Force: true, Next: it.value, TTL: it.ttl})
			}
			if size += len(it.value); len(deletions) < movedAtOnce && size < pageBytes {
				return nil
			}
			return flush()
		})
		if err != nil {
			return err
		}
	}
	if err := flush(); err != nil {
		return err
	}
	return changed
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
		if err = m.eachPage(ctx, logs, func(page []Entry) Change { return LogChange(m.to, page) }); err == nil {
			err = cmp.Or(m.store.Apply(ctx, puts)...)
		}
	}
	if err == nil {
		err = cmp.Or(m.store.Apply(ctx, deletions)...)
	}
	if err != nil {
		return err
	}
	return m.eachPage(ctx, logs, func(page []Entry) Change { return LogChange(m.from, nil, Trim{page[0].Log, page[len(page)-1].Seq}) })
}

// closeChain ends the chain that the site is writing, which then stands as an imported one does.
func (m mover) closeChain(ctx context.Context) error {
	live := Key{m.from, HeadKind, LiveHead}
	return Retry(ctx, func() (bool, error) {
		head, err := Lookup(ctx, m.store, live)
		if head == nil {
			return true, err
		}
		if err := m.store.Put(ctx, Key{m.from, HeadKind, chainOf(head)}, head, 0); err != nil {
			return false, err
		}
		return m.store.Swap(ctx, live, head, nil, 0)
	})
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
