package approvals

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const ledgerKind = "approvals"

// ledger is one caller's requests, oldest first.
type ledger []Request

// find returns the first request that matches, or nil.
func (l ledger) find(matches func(Request) bool) *Request {
	if at := slices.IndexFunc(l, matches); at >= 0 {
		return &l[at]
	}
	return nil
}

// standing returns the request that answers for the call, or nil.
func (l ledger) standing(call *Request, now time.Time) *Request {
	return l.find(func(r Request) bool { return r.open(now) && r.Tool == call.Tool && slices.Equal(r.Digest, call.Digest) })
}

func (l ledger) waiting() ledger {
	return slices.DeleteFunc(slices.Clone(l), func(r Request) bool { return r.State != Waiting })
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

// cover is a ledger as it is stored. What is not sealed only lets a list pass it over, and grants nothing.
type cover struct {
	Caller  string `json:"connection"`
	UserID  int    `json:"user_id"`
	Waiting bool   `json:"undecided"`
	Sealed  string `json:"sealed"`
}

func (b Book) key(kind, id string) store.Key { return store.Key{Site: b.Site, Kind: kind, ID: id} }

func (b Book) purpose(kind, id string) string { return kind + " " + b.Site + " " + id }

// unseal opens a ledger, and leaves out what has expired.
func (b Book) unseal(ctx context.Context, caller, sealed string) (ledger, error) {
	if sealed == "" {
		return nil, nil
	}
	l, err := keyring.OpenText[ledger](ctx, b.Keys, b.purpose(ledgerKind, caller), sealed)
	return slices.DeleteFunc(l, func(r Request) bool { return !b.Now().Before(r.Expires) }), err
}

func (b Book) load(ctx context.Context, caller string) (ledger, error) {
	c, err := store.LoadOr[cover](ctx, b.Store, b.key(ledgerKind, caller), nil)
	if err != nil {
		return nil, err
	}
	return b.unseal(ctx, caller, c.Sealed)
}

var errUnchanged = errors.New("nothing to store")

// update changes a caller's ledger. change may run more than once, and leaves at least one request in it.
// A full site refuses a new request's details, and never a decision.
func (b Book) update(ctx context.Context, caller string, change func(*ledger) error) error {
	var dropped []string
	_, err := store.Update(store.Unlimited(ctx), b.Store, b.key(ledgerKind, caller), func(c *cover, _ bool) (time.Duration, error) {
		l, err := b.unseal(ctx, caller, c.Sealed)
		if err != nil {
			return 0, err
		}
		if err := change(&l); err != nil {
			return 0, err
		}
		l, dropped = l.trim(b.Now())
		*c = cover{Caller: caller, UserID: l[0].UserID, Waiting: len(l.waiting()) > 0}
		c.Sealed, err = keyring.SealText(ctx, b.Keys, b.purpose(ledgerKind, caller), l)
		return Life, err
	})
	if errors.Is(err, errUnchanged) {
		return nil
	} else if err == nil {
		b.dropDetails(ctx, dropped...)
	}
	return err
}
