package site

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// lockSite excludes every other move of the site's data, on any node.
func (n *Node) lockSite(ctx context.Context, site string) (unlock func(), err error) {
	return n.Store.Lock(ctx, store.Key{Site: site, Kind: siteKind, ID: "move"})
}

// move gives a site's data to another name. The switches and the installation are left to the caller.
func (n *Node) move(ctx context.Context, from, to string, stays func(store.Key, []byte) bool) error {
	n.Trail.Drain()
	if err := n.Keys.Inherit(ctx, from, to); err != nil {
		return err
	}
	own := []store.Key{switchesKey(from), installationKey(from), keyring.FormerKey(from)}
	err := store.Move(ctx, n.Store, from, to, func(key store.Key, value []byte) bool {
		return slices.Contains(own, key) || stays != nil && stays(key, value)
	})
	if err != nil {
		return err
	}
	return errors.Join(tokens.MendRosters(ctx, n.Store, to), tokens.MendRosters(ctx, n.Store, from))
}

// Rename moves all that is kept of a site to another URL, where nothing of another site may be. After a failure the
// site stays closed at its old URL, and the same call finishes the work. moved is for what else names the site.
func (n *Node) Rename(ctx context.Context, from, to string, moved func() error) error {
	for _, site := range slices.Sorted(slices.Values([]string{from, to})) {
		unlock, err := n.lockSite(ctx, site)
		if err != nil {
			return err
		}
		defer unlock()
	}
	if base, _, aside := strings.Cut(from, asideMark); aside && base == to {
		if err := n.reinstate(ctx, from, to); err != nil {
			return err
		}
		return moved()
	}
	switches, err := n.beginRename(ctx, from, to)
	if err != nil {
		return err
	}
	// The pauses go first, so that no call slips in at the new URL.
	carried := Hold{Operator: switches.Operator, Owner: switches.Owner, ToolsOff: switches.ToolsOff}
	if _, err := n.changeSwitches(ctx, to, carried.apply); err != nil {
		return err
	}
	if err := n.move(ctx, from, to, nil); err != nil {
		return err
	}
	if record, err := n.installationOf(ctx, from); err != nil {
		return err
	} else if record != nil {
		record.OperatorVouches = record.OperatorVouches || strings.Contains(from, asideMark)
		if err := store.Save(ctx, n.Store, installationKey(to), record, 0); err != nil {
			return err
		}
	}
	if _, err := n.changeSwitches(ctx, to, (*Switches).startOver); err != nil {
		return err
	}
	if err := moved(); err != nil {
		return err
	}
	return errors.Join(n.erase(ctx, from), tokens.Lapsed(ctx, n.Store, to))
}

// beginRename closes the site, unless the other URL is taken.
func (n *Node) beginRename(ctx context.Context, from, to string) (Switches, error) {
	// What this node alone holds must be stored while the connections are still where it names them.
	if err := n.storeHold(ctx, from); err != nil {
		return Switches{}, err
	}
	switches, _, err := n.getSwitches(ctx, from)
	switch {
	case err != nil, switches.MovingTo == to:
		return switches, err
	case switches.MovingTo != "":
		return switches, fault.BadRequest.Errorf("%s is halfway to %s: finish that rename first", from, switches.MovingTo)
	}
	if taken, err := n.taken(ctx, from, to); err != nil {
		return switches, err
	} else if taken {
		return switches, fault.BadRequest.Errorf("nothing was renamed: the store already keeps a site at %s. Export it if it is still wanted, "+
			"and remove it with `caddy wpmcp site erase --site %[1]s --yes`", to)
	}
	return n.changeSwitches(ctx, from, func(s *Switches) { s.MovingTo = to })
}

// taken reports whether to has more than a site gathers at its new URL while it waits to be renamed: refusals, and visits
// by its own users.
func (n *Node) taken(ctx context.Context, from, to string) (bool, error) {
	connections, err := (&tokens.Manager{Site: to, Store: n.Store}).List(ctx)
	if err != nil || slices.ContainsFunc(connections, func(c tokens.Connection) bool { return c.Door != tokens.DoorConsole }) {
		return true, err
	}
	if changed, err := n.holdsAny(ctx, to, "change", "set"); changed || err != nil {
		return true, err
	}
	visitors, err := n.holdersByID(ctx, to)
	if err != nil {
		return false, err
	}
	if len(visitors) == 0 { // Calls by nobody known are those of a site that an earlier release served.
		called, err := n.Trail.FirstCall(ctx, to)
		return !called.IsZero(), err
	}
	own, err := n.holdersByID(ctx, from)
	for id, came := range visitors {
		if own[id].has(came.latest().Registered) {
			return false, err
		}
	}
	return true, err
}

// Keeps reports whether the store has a site with exactly this URL.
func (n *Node) Keeps(ctx context.Context, siteURL string) (bool, error) {
	return n.holdsAny(ctx, siteURL, siteKind, store.HeadKind, "connection")
}

func (n *Node) holdsAny(ctx context.Context, siteURL string, kinds ...string) (bool, error) {
	errFound := errors.New("found")
	for _, kind := range kinds {
		if err := n.Store.Scan(ctx, siteURL, kind, func(string, []byte) error { return errFound }); errors.Is(err, errFound) {
			return true, nil
		} else if err != nil {
			return false, err
		}
	}
	return false, nil
}

// Erase removes all that is kept of a site, on every node, and of the earlier installations at its URL. It names those.
func (n *Node) Erase(ctx context.Context, site string) (earlier []string, err error) {
	if unlock, err := n.lockSite(ctx, site); err == nil { // A Redis that is full gives no lock.
		defer unlock()
	}
	if earlier, err = n.Earlier(ctx, site); err != nil {
		return nil, err
	}
	n.Trail.Drain()
	for _, name := range append(slices.Clone(earlier), site) {
		if err := n.erase(ctx, name); err != nil {
			return nil, err
		}
	}
	return earlier, nil
}

func (n *Node) erase(ctx context.Context, site string) error {
	ctx = store.Urgent(ctx)
	err := store.Erase(ctx, n.Store, site, func(key store.Key, _ []byte) bool { return key == switchesKey(site) })
	if err == nil {
		_, err = n.Limiter.Unlock(ctx, site, func(string) bool { return true })
	}
	if err == nil {
		err = errors.Join(tokens.ForgetDue(ctx, n.Store, site), n.forgetHome(ctx, site))
	}
	if err != nil {
		return err
	}
	// If the file cannot be written, SaveLocal tries again.
	_ = n.local.update(func(l *localState) { delete(l.Holds, site) })
	// The switches go last, so that a site which is half erased is still listed, and still paused.
	return n.unregister(ctx, site)
}

// unregister deletes a site's switches in a way that no node takes for a loss. A log cannot lose one entry, so the site's
// gives way to a number: the serial from which any later switches at that URL go on.
func (n *Node) unregister(ctx context.Context, site string) error {
	for {
		raw, err := store.Lookup(ctx, n.Store, switchesKey(site))
		if err != nil {
			return err
		}
		switches, _ := decodeSwitches(site, raw) // Those that are unreadable go too.
		switches.next()
		entry := entryOf(site)
		entry.Value = fmt.Append(nil, switches.Serial)
		if err := n.register(ctx, entry); err != nil {
			return err
		}
		if deleted, err := n.Store.Swap(ctx, switchesKey(site), raw, nil, 0); deleted || err != nil {
			n.outdate(site, 0)
			return err
		}
	}
}
