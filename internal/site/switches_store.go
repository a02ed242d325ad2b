package site

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func switchesKey(site string) store.Key { return store.Key{Site: site, Kind: siteKind, ID: "switches"} }

func decodeSwitches(site string, raw []byte) (switches Switches, err error) {
	if raw != nil {
		if err := json.Unmarshal(raw, &switches); err != nil {
			return Switches{}, fmt.Errorf("the switches of %s are unreadable (%w): %w", site, err, store.ErrLost)
		}
	}
	return switches, nil
}

func (n *Node) getSwitches(ctx context.Context, site string) (Switches, []byte, error) {
	raw, err := store.Lookup(ctx, n.Store, switchesKey(site))
	if err != nil {
		return Switches{}, nil, err
	}
	switches, err := decodeSwitches(site, raw)
	if err == nil && switches.Lost {
		err = fmt.Errorf("%s: %w", site, store.ErrLost)
	}
	return switches, raw, err
}

// StoredSwitches reads the switches of many sites at once, as they stand. It neither makes nor checks any.
func (n *Node) StoredSwitches(ctx context.Context, sites []string) (map[string]Switches, error) {
	_, _ = n.ReadBans(ctx) // For the pause of all sites. Failing that, the node's copy will do.
	all := make(map[string]Switches, len(sites))
	return all, n.eachSwitches(ctx, sites, func(site string, raw []byte) error {
		switches, err := decodeSwitches(site, raw)
		switches.Lost = switches.Lost || err != nil
		n.addPauses(site, n.holdOf(site), &switches)
		all[site] = switches
		return nil
	})
}

// storedSwitches reads a site's switches, and makes sure that they are not lost. old is what the node read last, or nil.
// raw is nil only for a new site on a store that is too full to take any.
func (n *Node) storedSwitches(ctx context.Context, site string, old *Snapshot) (switches Switches, raw []byte, err error) {
	if switches, raw, err = n.getSwitches(ctx, site); err != nil {
		return switches, nil, err
	}
	if raw == nil || n.wentBack(old, switches, raw) {
		return n.newOrLostSwitches(ctx, site, old)
	}
	// An earlier release stored switches with no entry. If this fails, the next node to read them tries.
	if old == nil || old.expected.Value == nil {
		if registered, erased, err := n.entryFor(ctx, site); !registered && err == nil && switches.Serial >= erased {
			_ = n.register(ctx, entryOf(site))
		}
	}
	return switches, raw, nil
}

// newOrLostSwitches tells a new site from one whose switches are lost.
func (n *Node) newOrLostSwitches(ctx context.Context, site string, old *Snapshot) (Switches, []byte, error) {
	if err := n.Check(ctx); err != nil {
		return Switches{}, nil, err
	}
	for {
		// A site is registered after its switches are stored, so the register is read first.
		registered, erased, err := n.entryFor(ctx, site)
		if err != nil {
			return Switches{}, nil, err
		}
		switches, raw, err := n.getSwitches(ctx, site)
		lost := raw == nil && registered || (raw != nil || erased == 0) && n.wentBack(old, switches, raw)
		if err != nil || raw != nil && !lost {
			return switches, raw, err
		}
		switch err := n.markSwitches(ctx, site, raw, lost, erased); {
		case err == nil, errors.Is(err, store.ErrConflict):
		case lost:
			return Switches{}, nil, fmt.Errorf("%s: %w", site, store.ErrLost)
		default:
			return Switches{}, nil, ctx.Err()
		}
	}
}

// wentBack reports whether the node has seen later switches in this very store, as after a failover that lost writes.
func (n *Node) wentBack(old *Snapshot, switches Switches, raw []byte) bool {
	switch {
	case old == nil || old.store != n.local.load().Store:
		return false
	case raw == nil:
		return old.expected.Value != nil
	}
	return switches.Serial != 0 && switches.Serial < old.Serial
}

// markSwitches sets Lost in the switches that are stored as raw, or makes blank ones. Blank switches are stored because
// requests are admitted under their exact value: with none, a node would not notice a pause that came and was lost.
// Those of a site that was erased go on from the serial that it left.
func (n *Node) markSwitches(ctx context.Context, site string, raw []byte, lost bool, erased int64) error {
	next := fmt.Appendf(nil, `%s,"epoch":%q,"serial":%d,"generation":%d,"lost":%t}`, store.Placeholder, rand.Text(), max(erased, 1), erased, lost)
	if switches, err := decodeSwitches(site, raw); err == nil && raw != nil && !bytes.HasPrefix(raw, []byte(store.Placeholder)) {
		switches.Lost = lost
		next = switches.next()
	}
	if err := n.Store.Apply(store.Urgent(ctx), []store.Change{{Key: switchesKey(site), Old: raw, Next: next}})[0]; err != nil {
		return err
	}
	return n.register(ctx, entryOf(site))
}

// next gives the switches a new epoch, and encodes them. The serial follows the clock, so that it still grows
// after a node of an earlier release has dropped it.
func (s *Switches) next() []byte {
	s.Epoch, s.Serial = rand.Text(), max(s.Serial+1, time.Now().UnixMilli())
	raw, _ := json.Marshal(s) // It has only numbers, flags, and the names of tools.
	return raw
}

// changeSwitches stores a change, which this node goes by at once.
func (n *Node) changeSwitches(ctx context.Context, site string, change func(*Switches)) (switches Switches, err error) {
	err = store.Retry(ctx, func() (swapped bool, err error) {
		var raw []byte
		if switches, raw, err = n.storedSwitches(ctx, site, n.snapshotOf(site)); err != nil {
			return false, err
		}
		change(&switches)
		return n.Store.Swap(store.Urgent(ctx), switchesKey(site), raw, switches.next(), 0)
	})
	if err == nil {
		n.outdate(site, switches.Serial)
	}
	return switches, err
}

func (n *Node) opened(site string) *Site {
	value, _ := n.sites.Load(site)
	state, _ := value.(*Site)
	return state
}

func (n *Node) snapshotOf(site string) *Snapshot {
	if state := n.opened(site); state != nil {
		return state.snapshot.Load()
	}
	return nil
}

// outdated stands in a snapshot for a hold that no site has.
var outdated = new(Hold)

// outdate makes the site's next request, and the next step of those under way, read the switches again. They must
// then find serial or a later one.
func (n *Node) outdate(site string, serial int64) {
	for state := n.opened(site); state != nil; {
		old, next := state.snapshot.Load(), Snapshot{store: n.local.load().Store}
		if old != nil && old.store == next.store {
			next = *old
		}
		next.hold, next.Serial = outdated, max(next.Serial, serial)
		if state.snapshot.CompareAndSwap(old, &next) {
			return
		}
	}
}
