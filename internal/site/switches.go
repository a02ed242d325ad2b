package site

import (
	"bytes"
	"context"
	"crypto/rand"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

// Pause is how much of a site is stopped.
type Pause string

// The pauses.
const (
	Running     Pause = ""
	PauseWrites Pause = "writes"
	PauseAll    Pause = "all"
)

// Switches are a site's settings that change on every node with no reload.
type Switches struct {
	Operator Pause    `json:"operator,omitzero"` // set by command; the console cannot lift it
	Owner    Pause    `json:"owner,omitzero"`    // set in the console
	ToolsOff []string `json:"tools_off,omitempty"`

	// Exempt means that the operator has paused or resumed this site since the last pause of all sites.
	Exempt bool `json:"exempt,omitzero"`

	// Bans are in the switches of no site alone. BansSerial is the Serial of those, as this site last heard it.
	Bans       []Ban `json:"bans,omitempty"`
	BansSerial int64 `json:"bans_serial,omitzero"`

	// Epoch changes with every change here or to a connection. A node trusts its caches only while it stands.
	Epoch string `json:"epoch"`
	// Serial grows with every change, so that a node can tell when the store has gone back. Format 1 began without it.
	Serial int64 `json:"serial,omitzero"`
	// Lost stops the site until the operator has dealt with a loss that some node found.
	Lost bool `json:"lost,omitzero"`
	// Generation changes when the data under the URL becomes another installation's. Every cache of the site is then void.
	Generation int64 `json:"generation,omitzero"`
	// MovingTo stops the site until a rename to that URL has ended.
	MovingTo string `json:"moving_to,omitzero"`
}

// Snapshot is the switches as a node last read them.
type Snapshot struct {
	Switches
	expected ratelimit.Precondition
	store    string // the identity of the store that they came from
	hold     *Hold  // already applied to Switches
}

// Refusal returns the refusal if anybody has set the pause.
func (s *Switches) Refusal(pause Pause) error {
	who := "operator"
	switch pause {
	case s.Operator:
	case s.Owner:
		who = "owner"
	default:
		if pause == PauseWrites {
			return s.Refusal(PauseAll)
		}
		return nil
	}
	if pause == PauseWrites {
		return fault.WritesPaused.Errorf("The site's %s has paused changes. Reading still works; nothing was changed.", who)
	}
	return fault.Paused.Errorf("The site's %s has paused this endpoint. Your credential is unaffected: try again later.", who)
}

// CachedSwitches returns the node's copy. A pause is read afresh each time, since no later step would learn that it is over.
func (s *Site) CachedSwitches(ctx context.Context) (*Snapshot, error) {
	seen := s.snapshot.Load()
	if seen != nil && seen.Operator != PauseAll && seen.Owner != PauseAll && s.trusted.Load() && seen.hold == s.holdOf(s.URL) {
		return seen, nil
	}
	return s.ReadSwitches(ctx)
}

// ReadSwitches asks the store. It starts over if another read ended meanwhile, which may have read something newer.
func (s *Site) ReadSwitches(ctx context.Context) (*Snapshot, error) {
	if err := s.ready(ctx); err != nil {
		return nil, err
	}
	for {
		// A hold is dropped after it is stored, so it is read first.
		old, hold := s.snapshot.Load(), s.holdOf(s.URL)
		switches, raw, err := s.storedSwitches(ctx, s.URL, old)
		if err != nil {
			return nil, err
		}
		if old != nil && old.hold == hold && bytes.Equal(old.expected.Value, raw) {
			return old, nil
		}
		if s.URL != "" {
			if err := s.followBans(ctx, &switches, old == nil || old.expected.Value == nil); err != nil {
				return nil, err
			}
		}
		if old != nil && old.Generation != switches.Generation {
			s.forget()
		}
		s.addPauses(s.URL, hold, &switches)
		if hold != nil {
			switches.Epoch = rand.Text()
		}
		next := &Snapshot{Switches: switches, expected: ratelimit.Precondition{Key: switchesKey(s.URL), Value: raw}, store: s.local.load().Store, hold: hold}
		if !s.snapshot.CompareAndSwap(old, next) {
			continue
		}
		if s == s.noSite && old != nil && old.Operator != next.Operator {
			s.outdateAll()
		}
		return next, nil
	}
}

// addPauses adds to a site's stored switches what else stops it: a rename, this node's hold, and the pause of all sites.
func (n *Node) addPauses(site string, hold *Hold, switches *Switches) {
	if switches.MovingTo != "" {
		switches.Operator = PauseAll
	}
	if hold != nil {
		hold.apply(switches)
	}
	if site != "" && site != store.Hubs && !switches.Exempt {
		switches.Operator = stronger(switches.Operator, n.PauseOfAll())
	}
}

// UpdateSwitches changes the switches, on every node from its next request. change may run more than once.
func (s *Site) UpdateSwitches(ctx context.Context, change func(*Switches)) (Switches, error) {
	ctx = context.WithoutCancel(ctx)
	if err := s.storeHold(ctx, s.URL); err != nil {
		return Switches{}, err
	}
	return s.changeSwitches(ctx, s.URL, change)
}

// Admit confirms that the switches are still those that were seen, on every node, and charges the quotas. With Redis that
// is one round trip.
func (s *Site) Admit(ctx context.Context, seen *Snapshot, quotas []ratelimit.Counter) (ratelimit.Verdict, error) {
	if seen != s.snapshot.Load() {
		return ratelimit.Verdict{Stale: true}, nil
	}
	return s.Limiter.Admit(ctx, s.URL, seen.expected, quotas)
}

// Announce makes every node drop what it has cached of the site's connections and pins.
func (s *Site) Announce(ctx context.Context) error {
	_, err := s.UpdateSwitches(ctx, func(*Switches) {})
	return err
}
