package gateway

import (
	"bytes"
	"context"
	"crypto/rand"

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

	// Epoch changes with every change here or to a connection. A node trusts its caches only while it stands.
	Epoch string `json:"epoch"`
	// Serial grows with every change, so that a node can tell when the store has gone back. Format 1 began without it.
	Serial int64 `json:"serial,omitzero"`
	// Lost stops the site until the operator has dealt with a loss that some node found.
	Lost bool `json:"lost,omitzero"`
}

// snapshot is the switches as a node last read them.
type snapshot struct {
	Switches
	witness ratelimit.Witness
	store   string // the identity of the store that they came from
	hold    *Hold  // already applied to Switches
}

// maxStale bounds how often one request starts over because the switches changed under it.
const maxStale = 10

var errUnsettled = unavailable("busy", "The site's connections are being changed at this moment. Try again.")

// refuse returns the refusal if anybody has set the pause.
func (s *Switches) refuse(pause Pause) error {
	who := "operator"
	switch pause {
	case s.Operator:
	case s.Owner:
		who = "owner"
	default:
		if pause == PauseWrites {
			return s.refuse(PauseAll)
		}
		return nil
	}
	if pause == PauseWrites {
		return unavailable("writes_paused", "The site's "+who+" has paused changes. Reading still works; nothing was changed.")
	}
	return unavailable("paused", "The site's "+who+" has paused this endpoint. Your credential is unaffected: try again later.")
}

// cachedSwitches returns the node's copy. A pause is read afresh each time, since no later step would learn that it is over.
func (s *Site) cachedSwitches(ctx context.Context) (*snapshot, error) {
	seen := s.state.snapshot.Load()
	if seen != nil && seen.Operator != PauseAll && seen.Owner != PauseAll && s.trusted.Load() && seen.hold == s.holdOf(s.URL) {
		return seen, nil
	}
	return s.readSwitches(ctx)
}

// readSwitches asks the store. It starts over if another read ended meanwhile, which may have read something newer.
func (s *Site) readSwitches(ctx context.Context) (*snapshot, error) {
	if err := s.ready(ctx); err != nil {
		return nil, err
	}
	for {
		// A hold is dropped after it is stored, so it is read first.
		old, hold := s.state.snapshot.Load(), s.holdOf(s.URL)
		switches, raw, err := s.storedSwitches(ctx, s.URL, old)
		if err != nil {
			return nil, err
		}
		if old != nil && old.hold == hold && bytes.Equal(old.witness.Value, raw) {
			return old, nil
		}
		if hold != nil {
			hold.apply(&switches)
			switches.Epoch = rand.Text()
		}
		next := &snapshot{Switches: switches, witness: ratelimit.Witness{Key: switchesKey(s.URL), Value: raw}, store: s.local.load().Store, hold: hold}
		if s.state.snapshot.CompareAndSwap(old, next) {
			return next, nil
		}
	}
}

// Switches reads the site's switches from the store. Access and Call then go by them.
func (s *Site) Switches(ctx context.Context) (Switches, error) {
	seen, err := s.readSwitches(ctx)
	if err != nil {
		return Switches{}, err
	}
	s.seen = seen
	return seen.Switches, nil
}

// Switch changes the site's switches, on every node from its next request. change may run more than once.
func (s *Site) Switch(ctx context.Context, change func(*Switches)) (Switches, error) {
	ctx = context.WithoutCancel(ctx)
	if err := s.storeHold(ctx, s.URL); err != nil {
		return Switches{}, err
	}
	switches, err := s.changeSwitches(ctx, s.URL, change)
	if err == nil {
		_, _ = s.Switches(ctx) // For the rest of this request. Any later one reads them itself.
	}
	return switches, err
}

func (s *Site) announce(ctx context.Context) error {
	_, err := s.Switch(ctx, func(*Switches) {})
	return err
}
