package site

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// Bans are the switches of no site, so their loss shows as a pause's does. A call reads only the node's copy. A change
// reaches the other nodes through each site's own switches, which every call confirms anyway.

// Ban keeps an OAuth client out of every site.
type Ban struct {
	// ID is a client's id or its redirect URI, in any letter case. With /* at its end, it is all that begin so.
	ID     string    `json:"id"`
	Reason string    `json:"reason,omitzero"`
	Since  time.Time `json:"since"`
}

// Covers reports whether the ban is on a client with one of these ids or redirect URIs.
func (b Ban) Covers(names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		if start, all := strings.CutSuffix(b.ID, "/*"); all {
			return len(name) >= len(start) && strings.EqualFold(name[:len(start)], start) && (name[len(start):] == "" || strings.ContainsAny(name[len(start):][:1], "/?"))
		}
		return strings.EqualFold(name, b.ID)
	})
}

// Banned reports whether a client with one of these ids or redirect URIs is banned. It does no I/O, and is as current
// as the switches that the request was let in under.
func (n *Node) Banned(names ...string) bool {
	seen := n.noSite.snapshot.Load()
	return seen != nil && slices.ContainsFunc(seen.Bans, func(b Ban) bool { return b.Covers(names...) })
}

// ReadBans asks the store, and makes its answer the node's copy.
func (n *Node) ReadBans(ctx context.Context) ([]Ban, error) {
	// A store in which nobody was ever banned needs no blank list.
	if old := n.noSite.snapshot.Load(); old == nil || old.expected.Value == nil {
		registered, _, err := n.entryFor(ctx, "")
		if err != nil {
			return nil, err
		}
		if _, err := n.Store.Get(ctx, switchesKey("")); !registered && errors.Is(err, store.ErrNotFound) {
			n.noSite.snapshot.CompareAndSwap(nil, new(Snapshot))
			return nil, nil
		}
	}
	seen, err := n.noSite.ReadSwitches(ctx)
	if err != nil {
		return nil, fmt.Errorf("the list of banned clients: %w", err)
	}
	return seen.Bans, nil
}

// followBans brings the node's copy up to a site's switches. A site that is new to the node may be new to the store too,
// and so have missed a change.
func (n *Node) followBans(ctx context.Context, switches *Switches, first bool) error {
	seen := n.noSite.snapshot.Load()
	behind := seen == nil || seen.Serial < switches.BansSerial
	if !behind && !first {
		return nil
	}
	// In a Cluster the list may be on a master that is down, which must not stop the sites on the others.
	if _, err := n.ReadBans(ctx); behind || errors.Is(err, store.ErrLost) {
		return err
	}
	return nil
}

// ChangeBans stores a change, which this node goes by at once. Other nodes do so for each site that is passed to
// announce, and within their next round of maintenance for the rest. change may run more than once.
func (n *Node) ChangeBans(ctx context.Context, change func([]Ban) []Ban) (announce func(site string) error, err error) {
	if err := n.ready(ctx); err != nil {
		return nil, err
	}
	all, err := n.changeSwitches(ctx, "", func(s *Switches) { s.Bans = change(s.Bans) })
	if err == nil {
		_, err = n.ReadBans(ctx)
	}
	return func(site string) error {
		_, err := n.changeSwitches(ctx, site, func(s *Switches) { s.BansSerial = max(s.BansSerial, all.Serial) })
		return err
	}, err
}
