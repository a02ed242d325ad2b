// Package store keeps the gateway's state: values that may expire, and the logs of the audit trail.
// File holds them in one bbolt file, for one node. Redis holds them for many.
package store

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// Format is the version of the stored data. A release refuses a store or an export with a higher one.
const Format = 1

// maxKeyBytes is well within bbolt's limit, and holds for Redis too so that both stores behave alike.
const maxKeyBytes = 8 << 10

var (
	// ErrNotFound means that a key holds nothing, or that its value has expired.
	ErrNotFound = errors.New("not found")
	// ErrUnavailable is wrapped by every failure of the store. A write that fails with it may
	// still have been applied, once.
	ErrUnavailable = fault.StoreDown.Hide(errors.New("the store is unavailable"),
		"The gateway's store is down, so nothing can be checked or recorded. Your credential is unaffected: try again shortly.")
	// ErrDamaged comes with ErrUnavailable when the embedded store's file cannot be read.
	ErrDamaged = errors.New("the file is damaged")
	// ErrLost means that the store answers, but no longer holds what it did.
	ErrLost = fault.StoreLost.Hide(fmt.Errorf("%w: it has lost data, and pauses or revocations may be among them; "+
		"restore it with `caddy wpmcp store import`, or go on without them with `caddy wpmcp store accept-loss`", ErrUnavailable),
		"The gateway's store has lost data, so the endpoint stays closed until the operator restores it or accepts the loss. Keep your credential, and try again later.")
	// ErrConflict means that a Change found another value than it expected, and did nothing.
	ErrConflict = errors.New("the stored value has changed")

	errClosed = fmt.Errorf("%w: it has been closed", ErrUnavailable)
)

type urgentKey struct{}

// Urgent marks the writes made with ctx as ones that take access away. They are small and few, so no limit on
// space refuses them, not even Redis's maxmemory.
func Urgent(ctx context.Context) context.Context { return context.WithValue(ctx, urgentKey{}, true) }

// Hubs stands for a site in the keys of the hubs, which have connections, switches and a trail as a site has. It is no URL.
const Hubs = "hub"

// Key names a value. Site is a public URL, or "" for the gateway as a whole. Any bytes are safe in each part.
type Key struct{ Site, Kind, ID string }

// Store is safe for concurrent use.
type Store interface {
	// Get returns ErrNotFound for an absent key, and otherwise a slice that is not nil.
	Get(ctx context.Context, key Key) ([]byte, error)
	// Put is durable on return. A ttl of 0 keeps the value for ever; a negative one has already run out.
	Put(ctx context.Context, key Key, value []byte, ttl time.Duration) error
	// Swap stores next only if the key holds old. A nil old means absent, and a nil next deletes.
	Swap(ctx context.Context, key Key, old, next []byte, ttl time.Duration) (bool, error)
	// Delete succeeds for an absent key too.
	Delete(ctx context.Context, key Key) error
	// Scan visits one kind of one site in order of id. each may call the store, and its error ends the scan.
	Scan(ctx context.Context, site, kind string, each func(id string, value []byte) error) error
	// Sites lists the sites that hold a value, in order and without "" or Hubs.
	Sites(ctx context.Context) ([]string, error)
	// Lock excludes other holders of key on every node. It waits until ctx ends.
	Lock(ctx context.Context, key Key) (unlock func(), err error)
	// Acquire is Lock for a holder whose work may go on without it.
	Acquire(ctx context.Context, key Key) (*Lock, error)

	// GetMany is Get for many keys in one round trip.
	GetMany(ctx context.Context, keys []Key) []Result
	// Apply makes each change atomically, all in one round trip, and returns an error or nil for each.
	Apply(ctx context.Context, changes []Change) []error
	// Read returns entries of a log.
	Read(ctx context.Context, site, log string, span Span) ([]Entry, error)
	// Logs lists a site's logs that hold an entry, in order.
	Logs(ctx context.Context, site string) ([]string, error)

	// SetBudget bounds what each site keeps. A write that has no room then fails with ErrFull.
	SetBudget(budget Budget)
	// Budget returns what SetBudget set, or the default.
	Budget() Budget
	// Usage returns what a site keeps, with no scan.
	Usage(ctx context.Context, site string) (Usage, error)

	// Close makes every later call fail.
	Close() error

	// apply is Apply for changes that have their charge.
	apply(ctx context.Context, changes []Change) []error
	// items is Scan with each value's remaining time.
	items(ctx context.Context, site, kind string, each func(item) error) error
	// groups lists all kinds of values, or all logs, that hold anything.
	groups(ctx context.Context, logs bool) ([]group, error)
}

// Result is what Get would have returned.
type Result struct {
	Value []byte
	Err   error
}

// Lookup is Get that gives nil for an absent key.
func Lookup(ctx context.Context, s Store, key Key) ([]byte, error) {
	value, err := s.Get(ctx, key)
	if errors.Is(err, ErrNotFound) {
		return nil, nil
	}
	return value, err
}

// LookupEach is Lookup for the key of each name, in one round trip.
func LookupEach(ctx context.Context, s Store, names []string, keyOf func(string) Key) ([][]byte, error) {
	keys, values := make([]Key, len(names)), make([][]byte, len(names))
	for i, name := range names {
		keys[i] = keyOf(name)
	}
	for i, found := range s.GetMany(ctx, keys) {
		if found.Err != nil && !errors.Is(found.Err, ErrNotFound) {
			return nil, found.Err
		}
		values[i] = found.Value
	}
	return values, nil
}

// Change writes a value together with logs of the same site.
type Change struct {
	Key Key
	// Old is what Key must hold (nil: nothing), unless Force is set.
	Old   []byte
	Force bool
	// Next is the new value (nil: delete).
	Next []byte
	TTL  time.Duration
	// Add puts entries into logs, in place of any with the same number.
	Add []Entry
	// Trim removes entries from the start of logs, after Add.
	Trim []Trim

	charge charge
}

// LogChange writes only a site's logs. A Change needs a value, so it deletes one that nothing ever holds.
func LogChange(site string, add []Entry, trim ...Trim) Change {
	return Change{Key: Key{site, HeadKind, "none"}, Force: true, Add: add, Trim: trim}
}

// Entry is one numbered item of a log.
type Entry struct {
	Log   string
	Seq   uint64
	Value []byte
}

// Trim names the entries of a log up to and including a number.
type Trim struct {
	Log     string
	Through uint64
}

// MaxSeq is the highest number of an entry. Redis keeps numbers as float64.
const MaxSeq = 1<<53 - 1

// Span selects at most Limit entries numbered From to To inclusive, starting at To when Reverse is set.
type Span struct {
	From, To uint64
	Reverse  bool
	Limit    int
}

// Walk visits the whole of span, reading span.Limit entries at a time, until each returns false or an error.
func Walk(ctx context.Context, s Store, site, log string, span Span, each func(Entry) (bool, error)) error {
	for span.From <= span.To {
		entries, err := s.Read(ctx, site, log, span)
		if err != nil {
			return err
		}
		for _, entry := range entries {
			if more, err := each(entry); !more || err != nil {
				return err
			}
		}
		if len(entries) < span.Limit {
			break
		}
		switch last := entries[len(entries)-1].Seq; {
		case !span.Reverse:
			span.From = last + 1
		case last == 0:
			return nil
		default:
			span.To = last - 1
		}
	}
	return nil
}

type item struct {
	id    string
	value []byte
	ttl   time.Duration
}

// group is a kind of value, or a log, of one site.
type group struct{ site, name string }

// pageBytes ends a page of a scan, so that a kind of large values is not held in memory at once.
const pageBytes = 1 << 20

// derived gives both stores their Budget, and the methods that follow from the others.
type derived struct {
	s      Store
	budget atomic.Pointer[Budget]
}

func (d *derived) Put(ctx context.Context, key Key, value []byte, ttl time.Duration) error {
	if value == nil {
		value = []byte{}
	}
	return d.s.Apply(ctx, []Change{{Key: key, Force: true, Next: value, TTL: ttl}})[0]
}

func (d *derived) Swap(ctx context.Context, key Key, old, next []byte, ttl time.Duration) (bool, error) {
	err := d.s.Apply(ctx, []Change{{Key: key, Old: old, Next: next, TTL: ttl}})[0]
	if errors.Is(err, ErrConflict) {
		return false, nil
	}
	return err == nil, err
}

func (d *derived) Delete(ctx context.Context, key Key) error {
	return d.s.Apply(ctx, []Change{{Key: key, Force: true}})[0]
}

func (d *derived) Get(ctx context.Context, key Key) ([]byte, error) {
	result := d.s.GetMany(ctx, []Key{key})[0]
	return result.Value, result.Err
}

func (d *derived) Scan(ctx context.Context, site, kind string, each func(id string, value []byte) error) error {
	return d.s.items(ctx, site, kind, func(it item) error { return each(it.id, it.value) })
}

func (d *derived) Sites(ctx context.Context) ([]string, error) {
	return d.names(ctx, false, func(g group) (string, bool) { return g.site, g.site != "" && g.site != Hubs })
}

func (d *derived) Logs(ctx context.Context, site string) ([]string, error) {
	return d.names(ctx, true, func(g group) (string, bool) { return g.name, g.site == site })
}

func (d *derived) names(ctx context.Context, logs bool, pick func(group) (string, bool)) ([]string, error) {
	groups, err := d.s.groups(ctx, logs)
	var names []string
	for _, g := range groups {
		if name, ok := pick(g); ok {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

func (c *Change) deletes() bool { return c.Next == nil || c.TTL < 0 }

func (c *Change) check() error {
	if size := len(c.Key.Site) + len(c.Key.Kind) + len(c.Key.ID); size > maxKeyBytes {
		return fmt.Errorf("a key of kind %.40q has %d bytes, and the store takes at most %d", c.Key.Kind, size, maxKeyBytes)
	}
	return nil
}

func unavailable(where string, err error) error {
	if errors.Is(err, ErrUnavailable) {
		return err
	}
	if err = fmt.Errorf("%w: %s: %w", ErrUnavailable, where, certificateHint(err)); errors.Is(err, ErrDamaged) {
		return fault.StoreDamaged.Hide(err, "The gateway's store is damaged, and the operator must restore it. Keep your credential, and try again later.")
	}
	return err
}

func checkFormat(stored string) error {
	format, err := strconv.Atoi(stored)
	if err != nil {
		return fmt.Errorf("its format version is %.40q, so caddy-wpmcp did not write it; choose another place for the store", stored)
	}
	if format > Format {
		return fmt.Errorf("it has format %d, and this release reads up to format %d; run the newer caddy-wpmcp that wrote it", format, Format)
	}
	return nil
}
