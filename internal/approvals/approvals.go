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
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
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
	ErrNotFound = fault.BadRequest.Errorf("there is no such request")
	ErrTooMany  = fault.TooManyApprovals.Errorf("This call needs a person's approval, and %d calls of this credential are waiting for approval already. "+
		"Ask the person to approve or deny those first.", MaxWaiting)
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
	// AdminsOnly is the `approver` of the directive that took the call. It also holds in another directive's console.
	AdminsOnly bool `json:"admins_only,omitzero"`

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
		made := details()
		call.Summary = cmp.Or(made.Summary, call.Summary)
		return b.saveDetails(ctx, &call, made)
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
		if len(l.waiting()) >= MaxWaiting {
			return ErrTooMany
		}
		err := file()
		answer = Answer{Request: call, New: true, Replaces: earlier != nil}
		*l = append(*l, call)
		return err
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
	l, err := b.load(ctx, call.Caller)
	if earlier := l.standing(&call, b.Now()); earlier != nil && earlier.covers(&call) {
		found = *earlier
	}
	return found, err
}

// Decide sets the request's State, DecidedBy, Version and Summary to those given. An approval can be taken back until it is used.
func (b Book) Decide(ctx context.Context, decision Request) (decided Request, err error) {
	err = b.update(ctx, decision.Caller, func(l *ledger) error {
		r := l.find(func(r Request) bool { return r.ID == decision.ID })
		if r == nil {
			return ErrNotFound
		}
		if withdrawn := r.State == Approved && decision.State == Denied; r.State != Waiting && !withdrawn {
			return fault.BadRequest.Errorf("the request is %s already", r.State)
		}
		r.State, r.DecidedBy, r.Decided = decision.State, decision.DecidedBy, b.Now().UTC().Truncate(time.Second)
		r.Version, r.Summary = decision.Version, decision.Summary
		decided = *r
		return nil
	})
	return decided, err
}

// Find returns one request, with its details.
func (b Book) Find(ctx context.Context, id string) (Request, Details, error) {
	details, err := b.loadDetails(ctx, id)
	if err != nil {
		return Request{}, Details{}, err
	}
	l, err := b.load(ctx, details.Caller)
	if r := l.find(func(r Request) bool { return r.ID == id }); r != nil {
		return *r, details.Details, err
	}
	return Request{}, Details{}, cmp.Or[error](err, ErrNotFound)
}

// Filter picks requests. The zero Filter picks all.
type Filter struct {
	UserID  int
	Waiting bool
}

// List returns requests that have not expired, newest first. It unseals no ledger that cannot hold one.
func (b Book) List(ctx context.Context, filter Filter) ([]Request, error) {
	covers, err := store.List[cover](ctx, b.Store, b.Site, ledgerKind)
	if err != nil {
		return nil, err
	}
	var all []Request
	for _, c := range covers {
		if filter.UserID != 0 && filter.UserID != c.UserID || filter.Waiting && !c.Waiting {
			continue
		}
		l, err := b.unseal(ctx, c.Caller, c.Sealed)
		if err != nil {
			return nil, err
		}
		if filter.Waiting {
			l = l.waiting()
		}
		all = append(all, l...)
	}
	slices.Reverse(all)
	slices.SortStableFunc(all, func(x, y Request) int { return y.Created.Compare(x.Created) })
	return all, nil
}
