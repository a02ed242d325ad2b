package gateway

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"time"

	"github.com/go-json-experiment/json"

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

	// Epoch changes with every change here or to a connection. A node trusts its caches only while it stands.
	Epoch string `json:"epoch"`
}

// snapshot is the switches as a node last read them.
type snapshot struct {
	Switches
	witness ratelimit.Witness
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
	if seen := s.state.snapshot.Load(); seen != nil && seen.Operator != PauseAll && seen.Owner != PauseAll {
		return seen, nil
	}
	return s.readSwitches(ctx)
}

func (s *Site) switchesKey() store.Key { return store.Key{Site: s.URL, Kind: "site", ID: "switches"} }

// readSwitches asks the store. It starts over if another read ended meanwhile, which may have read something newer.
func (s *Site) readSwitches(ctx context.Context) (*snapshot, error) {
	for {
		old, key := s.state.snapshot.Load(), s.switchesKey()
		raw, err := s.Store.Get(ctx, key)
		if err != nil && !errors.Is(err, store.ErrNotFound) {
			return nil, err
		}
		if old != nil && bytes.Equal(old.witness.Value, raw) {
			return old, nil
		}
		next := &snapshot{witness: ratelimit.Witness{Key: key, Value: raw}}
		if raw != nil {
			if err := json.Unmarshal(raw, &next.Switches); err != nil {
				return nil, fmt.Errorf("%w: reading the switches of %s: %w", store.ErrUnavailable, s.URL, err)
			}
		}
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
	_, err := store.Update(ctx, s.Store, s.switchesKey(), func(switches *Switches, _ bool) (time.Duration, error) {
		change(switches)
		switches.Epoch = rand.Text()
		return 0, nil
	})
	if err != nil {
		return Switches{}, err
	}
	return s.Switches(ctx)
}

func (s *Site) announce(ctx context.Context) error {
	_, err := s.Switch(ctx, func(*Switches) {})
	return err
}
