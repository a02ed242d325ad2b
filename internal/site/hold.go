package site

import (
	"context"
	"errors"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Hold takes access away on one node, while the store cannot. It can give none, so it is safe to apply late or twice.
type Hold struct {
	Operator Pause             `json:"operator,omitzero"`
	Owner    Pause             `json:"owner,omitzero"`
	ToolsOff []string          `json:"tools_off,omitempty"`
	Revoked  []tokens.Selector `json:"revoked,omitempty"`
	// Rejoin ends the site's exemption from the pause of all sites.
	Rejoin bool `json:"rejoin,omitzero"`
}

func stronger(a, b Pause) Pause {
	if a == PauseAll || b == Running {
		return a
	}
	return b
}

func union[T comparable](a, b []T) []T {
	return slices.Concat(a, slices.DeleteFunc(slices.Clone(b), func(item T) bool { return slices.Contains(a, item) }))
}

func (h *Hold) apply(s *Switches) {
	s.Operator, s.Owner, s.ToolsOff = stronger(s.Operator, h.Operator), stronger(s.Owner, h.Owner), union(s.ToolsOff, h.ToolsOff)
	s.Exempt = s.Exempt && !h.Rejoin
}

func (h *Hold) revokes(c *tokens.Connection) bool {
	return h != nil && slices.ContainsFunc(h.Revoked, func(s tokens.Selector) bool { return s.Matches(c) })
}

func (n *Node) holdOf(site string) *Hold { return n.local.load().Holds[site] }

// withheld reports whether this node holds the connection's revocation.
func (s *Site) withheld(c *tokens.Connection) bool { return s.holdOf(s.URL).revokes(c) }

// Hold applies more to the site on this node, from the next step of any call, and leaves it to StoreHolds to reach
// the others. An error says only that this will not outlast a restart.
func (s *Site) Hold(more Hold) error {
	err := s.local.update(func(l *localState) {
		if old := l.Holds[s.URL]; old != nil {
			more = Hold{stronger(old.Operator, more.Operator), stronger(old.Owner, more.Owner), union(old.ToolsOff, more.ToolsOff), union(old.Revoked, more.Revoked), old.Rejoin || more.Rejoin}
		}
		l.Holds[s.URL] = &more
	})
	if s.outdate(s.URL, 0); s.URL == "" {
		s.outdateAll()
	}
	return err
}

// LastPauses gives the pauses that this node goes by, without asking the store.
func (s *Site) LastPauses() (operator, owner Pause) {
	var switches Switches
	if seen := s.snapshotOf(s.URL); seen != nil {
		switches = seen.Switches
	}
	s.addPauses(s.URL, s.holdOf(s.URL), &switches)
	return switches.Operator, switches.Owner
}

// StoreHolds puts what this node holds into the store, and lists the sites for which it did.
func (n *Node) StoreHolds(ctx context.Context) (stored []string) {
	for site := range n.local.load().Holds {
		if n.storeHold(ctx, site) == nil {
			stored = append(stored, site)
		}
	}
	return stored
}

func (n *Node) storeHold(ctx context.Context, site string) error {
	if n.holdOf(site) == nil {
		return nil
	}
	// Otherwise a pause could be stored again just after a resume has stored and lifted it.
	n.storingHold.Lock()
	defer n.storingHold.Unlock()
	hold := n.holdOf(site)
	if hold == nil {
		return nil
	}
	// The pause goes first, and fails if the store is lost, where there would be nothing to revoke.
	if _, err := n.changeSwitches(ctx, site, hold.apply); err != nil {
		return err
	}
	if site == "" { // The node's copy must have the pause before the hold goes.
		if _, err := n.ReadBans(ctx); err != nil {
			return err
		}
	}
	if len(hold.Revoked) > 0 {
		connections := tokens.Manager{Site: site, Store: n.Store, Announce: func(ctx context.Context) error {
			_, err := n.changeSwitches(ctx, site, func(*Switches) {})
			return err
		}}
		all, err := connections.List(ctx)
		var ids []string
		for i := range all {
			if hold.revokes(&all[i]) {
				ids = append(ids, all[i].ID)
			}
		}
		if err = errors.Join(err, connections.Revoke(store.Urgent(ctx), ids...)); err != nil {
			return err
		}
	}
	// If the file cannot be written, SaveLocal tries again.
	_ = n.local.update(func(l *localState) {
		if l.Holds[site] == hold {
			delete(l.Holds, site)
		}
	})
	return nil
}
