package change

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// verify looks at the target of a write whose outcome is unknown, and gives the error that says what is known then.
func (e *Engine) verify(ctx context.Context, o *Outcome, entry *Entry, cause error) error {
	switch source := o.Step.Source; {
	case source == nil || entry == nil:
	case fault.Is(cause, fault.WordPressTimeout), !wordpress.Settled(cause):
		follower, change, lock := *e, o.Change, e.Locks.detach(source.Lock)
		follower.WP.Meter = nil // It is the call's, which ends first.
		safe.Go(func() { follower.follow(ctx, source, entry, &change, lock, cause) })
	default:
		state, _, err := source.read(ctx, e.WP)
		if err == nil && field.Digest(state) == field.Digest(o.Before) {
			o.State = NotApplied
			return fmt.Errorf("%w Nothing was changed", cause)
		} else if err == nil {
			o.After = state
			_ = e.correctCopy(ctx, entry, &o.Change) // Uncorrected, its undo is refused as stale.
		}
	}
	if refusal, refused := errors.AsType[*wordpress.Error](cause); refused && o.Step.SavesInParts {
		cause = fault.PartlySaved.Errorf("%s It saves a post's other fields before its meta.", policy.Hidden.Addresses(refusal.Error()))
	}
	return fmt.Errorf("%w The outcome is unknown: the change may have been made, so check before you repeat it.", cause) //nolint:staticcheck,revive // Words for an agent.
}

// follow holds the lock of a write that PHP may still be working on, until it is seen to have ended or has lasted too
// long. Otherwise it could land on top of the next edit.
func (e *Engine) follow(ctx context.Context, source *Source, entry *Entry, change *Change, lock *store.Lock, cause error) {
	defer lock.Unlock()
	deadline := time.Now().Add(e.longestWrite())
	_ = lock.Extend(ctx, e.longestWrite()) // If this fails, it lasts as long as this node renews it.
	settled := wordpress.Settled(cause)
	for pause := 250 * time.Millisecond; ; pause = min(2*pause, 5*time.Second) {
		state, _, err := source.read(ctx, e.WP)
		if refusal, refused := errors.AsType[*wordpress.Error](err); refused && refusal.Status == http.StatusNotFound {
			return
		}
		if err == nil && change.landedIn(state) {
			change.After = state
			_ = e.correctCopy(ctx, entry, change) // Uncorrected, its undo may be refused as stale.
			return
		}
		if settled || time.Now().Add(pause).After(deadline) {
			return
		}
		time.Sleep(pause)
	}
}

// landedIn reports whether each field that the change alters has left its old value. WordPress may store it otherwise than sent.
func (ch *Change) landedIn(state field.Map) bool {
	for name, value := range ch.Sent {
		if !field.Same(value, ch.Before[name]) && field.Same(state[name], ch.Before[name]) {
			return false
		}
	}
	return ch.Sent != nil
}
