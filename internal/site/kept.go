package site

import (
	"context"
	"errors"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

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

// siteKind is that of the few values that describe a site as a whole.
const siteKind = "site"

// StoredSwitches reads the switches of many sites at once, as they stand. It neither makes nor checks any.
func (n *Node) StoredSwitches(ctx context.Context, sites []string) (map[string]Switches, error) {
	_, _ = n.ReadBans(ctx) // For the pause of all sites. Failing that, the node's copy will do.
	all := make(map[string]Switches, len(sites))
	return all, n.eachSwitches(ctx, sites, func(site string, raw []byte) error {
		switches, err := decodeSwitches(site, raw)
		switches.Lost = switches.Lost || err != nil
		if hold := n.holdOf(site); hold != nil {
			hold.apply(&switches)
		}
		if n.applyPauseOfAll(site, &switches); switches.MovingTo != "" {
			switches.Operator = PauseAll
		}
		all[site] = switches
		return nil
	})
}
