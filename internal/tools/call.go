package tools

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fetch"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Site is what tools know of the site that they work on.
type Site struct {
	URL     string
	Store   store.Store
	Keys    *keyring.Ring
	Memo    *Memo
	Fetcher *fetch.Fetcher
	Privacy policy.Privacy
}

// Key names a value of the site's in the store.
func (s *Site) Key(kind, id string) store.Key { return store.Key{Site: s.URL, Kind: kind, ID: id} }

// Gate is the gateway's side of a call.
type Gate interface {
	// Commit passes the checks that stand before a change (pause, rules, approval), and stores the call's record.
	// The call's WordPress client does this by itself before its first change; a tool that changes only the
	// store calls it first. Once it has passed, it does nothing.
	Commit(ctx context.Context) error
	// Committed reports whether Commit has passed.
	Committed() bool
	// Overview describes the gateway to the caller.
	Overview(ctx context.Context) Overview
	// Jobs runs the caller's calls in the background.
	Jobs() Jobs
}

// Call is one call of a tool. It is used by one goroutine.
//
// A tool first reads what it must and names every tier that it needs. Then it sets Target and Preview, and only
// then changes anything.
type Call struct {
	Site   Site
	Tool   *Tool
	Args   schema.Args
	WP     wordpress.Client // signs in as the caller
	User   *wordpress.User
	Caller string // names the credential: a connection's id, or that of an application password
	Access *policy.Access
	Gate   Gate

	// Set by the tool, for the call's record. They hold no content and no personal data.
	Target string // such as "post:7"
	Change string // the change_id
	Detail string // such as "revealed"

	// Preview describes the change to a person who must approve it. It is called only then, before the change.
	Preview func() Preview

	added policy.Tiers
	late  <-chan struct{} // open while a change that timed out is still running
}

// Preview is a change as a person judges it.
type Preview struct {
	Summary string `json:"summary,omitzero"` // one line, such as `Publish the post "Spring sale"`
	Before  string `json:"before,omitzero"`  // text to compare line by line; either may be empty
	After   string `json:"after,omitzero"`
	Whole   string `json:"whole,omitzero"`   // the thing as the change leaves it, with what stays the same
	Version string `json:"version,omitzero"` // changes when the target does
}

// Tiers is all that the call has needed so far.
func (c *Call) Tiers() policy.Tiers { return c.Tool.Tier | c.added }

// Holds reports whether the caller holds the tiers. It is for choosing a way; Need must follow if they are used.
func (c *Call) Holds(tiers policy.Tiers) bool { return c.Access.Held().Has(tiers) }

// Need adds tiers to the call, or refuses it. why is a sentence, such as "This would publish the post."
func (c *Call) Need(tiers policy.Tiers, why string) error {
	if c.Tiers().Has(tiers) {
		return nil
	}
	if c.Gate.Committed() {
		// Rules and approvals have judged the call by the tiers that it had then.
		return fmt.Errorf("%s asked for %s after it began to change things", c.Tool.Name, tiers)
	}
	c.added |= tiers
	need := c.Tool.Need()
	need.Added = c.added
	if reason := c.Access.Decide(need); reason != "" {
		return Refuse(string(reason), "%s %s", why, c.Access.Explain(reason, need))
	}
	return nil
}

// Confirm refuses the call unless it came with confirm: true.
func (c *Call) Confirm() error {
	if !c.Args.Bool(ConfirmArg.Name) {
		return Refuse(ReasonNotConfirmed, "This cannot be done without confirm: true. Ask the person, then repeat the call with it.")
	}
	return nil
}

// Lock keeps other calls, on any node, from the same thing until unlock is called.
func (c *Call) Lock(ctx context.Context, name string) (unlock func(), err error) {
	waiting, cancel := context.WithTimeout(ctx, c.WP.Timeout+time.Second)
	defer cancel()
	unlock, err = c.Site.Store.Lock(waiting, c.Site.Key("lock", name))
	if errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, store.ErrUnavailable) {
		return nil, Fail("busy", "Another call is still working on this. Nothing was changed; try again in a moment.")
	}
	return unlock, err
}

// lockThing is Lock for the thing that the call changes. If the change times out, the lock is held
// until PHP is done with it, or it could land on top of the next edit.
func (c *Call) lockThing(ctx context.Context, target string) (unlock func(), err error) {
	release, err := c.Lock(ctx, target)
	return func() {
		if late := c.late; late != nil {
			go func() { <-late; release() }()
		} else {
			release()
		}
	}, err
}
