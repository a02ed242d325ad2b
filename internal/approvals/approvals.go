// Package approvals keeps the calls that wait for a person.
//
// All of one caller's requests are one sealed value, so a single compare-and-swap holds the cap, finds a repeated
// call and spends an approval, whichever node is asked.
package approvals

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const (
	// Life is how long a request lasts, approved or not.
	Life = 24 * time.Hour
	// MaxWaiting caps one caller's undecided requests.
	MaxWaiting = 20
	// maxClosed caps the requests that are kept only to be looked at.
	maxClosed = 30
	// denialStands is how long after the agent has heard of a denial the same call is refused without asking.
	denialStands = time.Hour

	ledgerKind  = "approvals"
	detailsKind = "approval_details"
)

// State is how far a request has come.
type State string

// The states.
const (
	Waiting  State = "waiting"
	Approved State = "approved"
	Denied   State = "denied"
	Used     State = "used"
	Outdated State = "outdated" // the call came to need more tiers, or its target changed after the approval
)

// Errors of a Book.
var (
	ErrNotFound = errors.New("there is no such request")
	ErrTooMany  = fmt.Errorf("%d calls of this credential are waiting for approval already", MaxWaiting)
)

// Request is one call that needs a person's word.
type Request struct {
	ID    string `json:"id"`
	State State  `json:"state"`

	Caller string `json:"connection"` // a connection's id, or that of an application password
	Door   string `json:"door"`
	Client string `json:"client"`
	User   string `json:"user"`
	UserID int    `json:"user_id"`
	IP     string `json:"ip"`

	Tool    string       `json:"tool"`
	Digest  []byte       `json:"digest,omitzero"` // of the arguments
	Tiers   policy.Tiers `json:"tiers"`
	Target  string       `json:"target,omitzero"`
	Summary string       `json:"summary"`
	// Version names the target's state when the call was made, and then the one that was approved.
	Version string `json:"version,omitzero"`

	Created   time.Time `json:"created"`
	Expires   time.Time `json:"expires"`
	Decided   time.Time `json:"decided,omitzero"`
	DecidedBy string    `json:"decided_by,omitzero"` // a login name; empty for the operator
	Told      time.Time `json:"told,omitzero"`       // when the agent first heard of the denial
}

// open reports whether the request still answers for its call.
func (r *Request) open(now time.Time) bool {
	return r.State == Waiting || r.State == Approved || r.State == Denied && (r.Told.IsZero() || now.Sub(r.Told) < denialStands)
}

// Book is one site's requests.
type Book struct {
	Site  string
	Store store.Store
	Keys  *keyring.Ring
	Now   func() time.Time
}

// ledger is one caller's requests, oldest first.
type ledger []Request

// standing returns the request that answers for the call, or nil.
func (l ledger) standing(call *Request, now time.Time) *Request {
	at := slices.IndexFunc(l, func(r Request) bool { return r.open(now) && r.Tool == call.Tool && slices.Equal(r.Digest, call.Digest) })
	if at < 0 {
		return nil
	}
	return &l[at]
}

// covers reports whether the call is still what the person sees, or saw.
func (r *Request) covers(call *Request) bool {
	return r.State == Denied || r.Tiers.Has(call.Tiers) && (r.State == Waiting || r.Version == call.Version)
}

// Answer is what a call is told.
type Answer struct {
	Request       // Used: the call may run, this once
	New      bool // nobody has been asked before
	Replaces bool // an earlier request no longer fitted the call
}

// Ask spends the call's approval, or finds the request that it waits on, or files a new one with its details.
func (b Book) Ask(ctx context.Context, call Request, details func() Details) (answer Answer, err error) {
	now := b.Now().UTC().Truncate(time.Second)
	call.ID, call.State, call.Created, call.Expires = "apr_"+strings.ToLower(rand.Text()[:16]), Waiting, now, now.Add(Life)
	filed := false
	file := sync.OnceValue(func() error {
		filed = true
		return b.saveDetails(ctx, call.ID, details())
	})
	err = b.update(ctx, call.Caller, func(l *ledger) error {
		earlier := l.standing(&call, now)
		if earlier != nil && earlier.covers(&call) {
			err := earlier.repeat(now)
			answer = Answer{Request: *earlier}
			return err
		}
		if earlier != nil {
			earlier.State = Outdated
		}
		if len(slices.DeleteFunc(slices.Clone(*l), func(r Request) bool { return r.State != Waiting })) >= MaxWaiting {
			return ErrTooMany
		}
		answer = Answer{Request: call, New: true, Replaces: earlier != nil}
		*l = append(*l, call)
		return file()
	})
	if filed && (errors.Is(err, ErrTooMany) || !answer.New) {
		b.dropDetails(ctx, call.ID) // A call beside this one came first.
	}
	return answer, err
}

// repeat is what the same call, made again, does to its request.
func (r *Request) repeat(now time.Time) error {
	switch {
	case r.State == Approved:
		r.State = Used
	case r.State == Denied && r.Told.IsZero():
		r.Told = now
	default:
		return errUnchanged
	}
	return nil
}

// Peek returns the request that Ask would go by, and changes nothing. Its State is empty if there is none.
func (b Book) Peek(ctx context.Context, call Request) (found Request, err error) {
	err = b.update(ctx, call.Caller, func(l *ledger) error {
		if earlier := l.standing(&call, b.Now()); earlier != nil && earlier.covers(&call) {
			found = *earlier
		}
		return errUnchanged
	})
	return found, err
}

// ClosedError means that a request can no longer be decided that way. It holds the request's state.
type ClosedError State

func (e ClosedError) Error() string { return "the request is " + string(e) + " already" }

// Decide sets the request's State, DecidedBy, Version and Summary to those given. An approval can be taken back until it is used.
func (b Book) Decide(ctx context.Context, decision Request) (decided Request, err error) {
	err = b.update(ctx, decision.Caller, func(l *ledger) error {
		at := slices.IndexFunc(*l, func(r Request) bool { return r.ID == decision.ID })
		if at < 0 {
			return ErrNotFound
		}
		r := &(*l)[at]
		if withdrawn := r.State == Approved && decision.State == Denied; r.State != Waiting && !withdrawn {
			return ClosedError(r.State)
		}
		r.State, r.DecidedBy, r.Decided = decision.State, decision.DecidedBy, b.Now().UTC().Truncate(time.Second)
		r.Version, r.Summary = decision.Version, decision.Summary
		decided = *r
		return nil
	})
	return decided, err
}

// List returns the requests that have not expired, newest first.
func (b Book) List(ctx context.Context) ([]Request, error) {
	var all []Request
	err := b.Store.Scan(ctx, b.Site, ledgerKind, func(caller string, value []byte) error {
		var sealed string
		if err := json.Unmarshal(value, &sealed); err != nil {
			return fmt.Errorf("%w: the approvals of %s are damaged: %w", store.ErrUnavailable, caller, err)
		}
		l, err := b.unseal(ctx, caller, sealed)
		all = append(all, l...)
		return err
	})
	slices.Reverse(all)
	slices.SortStableFunc(all, func(x, y Request) int { return cmp.Compare(y.Created.Unix(), x.Created.Unix()) })
	return all, err
}

var errUnchanged = errors.New("nothing to store")

func (b Book) purpose(kind, id string) string { return kind + " " + b.Site + " " + id }

// unseal opens a ledger, and leaves out what has expired.
func (b Book) unseal(ctx context.Context, caller, sealed string) (ledger, error) {
	if sealed == "" {
		return nil, nil
	}
	l, err := keyring.OpenText[ledger](ctx, b.Keys, b.purpose(ledgerKind, caller), sealed)
	return slices.DeleteFunc(l, func(r Request) bool { return !b.Now().Before(r.Expires) }), err
}

// update changes a caller's ledger. change may run more than once.
func (b Book) update(ctx context.Context, caller string, change func(*ledger) error) error {
	var dropped []string
	_, err := store.Update(ctx, b.Store, store.Key{Site: b.Site, Kind: ledgerKind, ID: caller}, func(sealed *string, _ bool) (time.Duration, error) {
		l, err := b.unseal(ctx, caller, *sealed)
		if err != nil {
			return 0, err
		}
		if err := change(&l); err != nil {
			return 0, err
		}
		l, dropped = l.trim(b.Now())
		*sealed, err = keyring.SealText(ctx, b.Keys, b.purpose(ledgerKind, caller), l)
		return Life, err
	})
	if errors.Is(err, errUnchanged) {
		return nil
	} else if err == nil {
		b.dropDetails(ctx, dropped...)
	}
	return err
}

// trim forgets the oldest closed requests.
func (l ledger) trim(now time.Time) (kept ledger, dropped []string) {
	closed := 0
	for _, r := range slices.Backward(l) {
		if !r.open(now) {
			if closed++; closed > maxClosed {
				dropped = append(dropped, r.ID)
			}
		}
	}
	return slices.DeleteFunc(l, func(r Request) bool { return slices.Contains(dropped, r.ID) }), dropped
}
