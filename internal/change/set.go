package change

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// SetState is how far a change set has come.
type SetState string

// The states of a set.
const (
	SetStaged    SetState = "staged"
	SetApplying  SetState = "applying"
	SetPartial   SetState = "partial" // some changes are made, and some are not
	SetApplied   SetState = "applied"
	SetUndone    SetState = "undone"
	SetDiscarded SetState = "discarded"
)

// ItemState is how far one change of a set has come.
type ItemState string

// The states of an item.
const (
	ItemPending  ItemState = "pending"
	ItemLeftOut  ItemState = "left_out"
	ItemSending  ItemState = "sending" // stored before the write, so that a crash leaves a trace
	ItemApplied  ItemState = "applied"
	ItemConflict ItemState = "conflict"
	ItemFailed   ItemState = "failed"
	ItemUnknown  ItemState = "unknown"
	ItemUndone   ItemState = "undone"
)

// Set is a stored plan: many changes, one review, one undo.
type Set struct {
	ID      string    `json:"id"`
	Title   string    `json:"title"`
	Created time.Time `json:"created"`
	State   SetState  `json:"state"`

	User       string `json:"user"`
	UserID     int    `json:"user_id"`
	Connection string `json:"connection"`
	Client     string `json:"client"`

	// Omitted says, a sentence each, what was asked for and is not in the set: steps that were refused, and places that a
	// replacement did not search.
	Omitted []string `json:"omitted,omitempty"`

	Decided   time.Time `json:"decided,omitzero"`
	DecidedBy string    `json:"decided_by,omitzero"` // a login name
	// Approved names the work that a person has approved, so that it can be continued without asking again. Shown are the
	// positions of the items that they were shown, in order.
	Approved string `json:"approved,omitzero"`
	Shown    []int  `json:"shown,omitempty"`

	// Tally sets these from the items. Version names exactly what is to be applied.
	Needs   policy.Tiers      `json:"needs"`
	Version string            `json:"version"`
	Changes int               `json:"changes"`
	Counts  map[ItemState]int `json:"counts"`

	Items []*Item `json:"-"` // nil in a list of sets
}

// Invocation names a tool and its arguments, as a caller would send them.
type Invocation struct {
	Tool      string         `json:"tool"`
	Arguments jsontext.Value `json:"arguments"`
	// Target is what a replacement made the call for. It names a call that is refused before it is planned.
	Target string `json:"-"`
}

// Item is one change of a set: one write of one thing, which one or more calls add up to. The calls are planned again when
// the set is applied, and the item is made only if that gives the plan that was staged.
type Item struct {
	Calls []Invocation `json:"-"`
	// Tally sets these: the item's place in its set, from 1, and the item that Follows names.
	Position int   `json:"-"`
	Previous *Item `json:"-"`

	Target  string       `json:"target"`
	Type    string       `json:"type,omitzero"`
	Summary string       `json:"summary"`
	Lock    string       `json:"lock,omitzero"`
	Needs   policy.Tiers `json:"needs"`

	// Base is the digest of the target's state, and Sent that of the fields to send. An empty one is not compared.
	Base string `json:"base,omitzero"`
	Sent string `json:"sent,omitzero"`
	// Follows is the position of the item on whose result this one was planned. Such an item has no Base.
	Follows int `json:"follows,omitzero"`
	// Open fields wait for the ids of new terms, and so are not in Sent.
	Open []string `json:"open,omitempty"`

	State    ItemState `json:"state"`
	Reason   string    `json:"reason,omitzero"`
	Error    string    `json:"error,omitzero"`
	Warning  string    `json:"warning,omitzero"`
	ChangeID string    `json:"change_id,omitzero"`
}

// Due reports whether applying the set would try the item.
func (item *Item) Due() bool {
	return item.State == ItemPending || item.State == ItemConflict || item.State == ItemFailed
}

const setPrefix = "set_"

// NewSetID makes the id of a set.
func NewSetID() string { return setPrefix + strings.ToLower(rand.Text()[:16]) }

// IsSetID tells a set's id from a change's.
func IsSetID(id string) bool { return strings.HasPrefix(strings.ToLower(id), setPrefix) }

// VisibleTo reports whether the set is the user's, or the user is an administrator.
func (s *Set) VisibleTo(user *wordpress.User) bool {
	return user.Sees(s.UserID, s.Created)
}

// Tally sums the items up.
func (s *Set) Tally() {
	sum := sha256.New()
	s.Needs, s.Changes, s.Counts = 0, len(s.Items), map[ItemState]int{}
	for i, item := range s.Items {
		if item.Position = i + 1; item.Follows > 0 {
			item.Previous = s.Items[item.Follows-1]
		}
		if s.Counts[item.State]++; item.State != ItemLeftOut {
			s.Needs |= item.Needs
			fmt.Fprintln(sum, i, item.Base, item.Sent, item.Summary)
		}
	}
	s.Version = hex.EncodeToString(sum.Sum(nil)[:12])
}

// Settle gives the set the state that its items have come to.
func (s *Set) Settle() {
	s.Tally()
	made := s.Counts[ItemApplied] + s.Counts[ItemUnknown] + s.Counts[ItemSending]
	switch {
	case made == 0 && s.Counts[ItemUndone] > 0:
		s.State = SetUndone
	case made == 0:
		s.State = SetStaged
	case s.Counts[ItemApplied]+s.Counts[ItemLeftOut] == s.Changes:
		s.State = SetApplied
	default:
		s.State = SetPartial
	}
}

// Waits reports whether a person could still apply some of the set.
func (s *Set) Waits() bool {
	return (s.State == SetStaged || s.State == SetApplying || s.State == SetPartial && s.Counts[ItemUndone] == 0) &&
		(s.State == SetStaged || s.Counts[ItemPending]+s.Counts[ItemConflict]+s.Counts[ItemFailed]+s.Counts[ItemSending] > 0)
}

// Discard gives up what is not yet made of the set. by is a login name, or "" for the operator.
func (s *Set) Discard(by string) {
	if s.Decided, s.DecidedBy = time.Now().UTC(), by; s.State == SetStaged || s.State == SetDiscarded {
		s.State = SetDiscarded
		return
	}
	for _, item := range s.Items {
		if item.Due() {
			item.State = ItemLeftOut
		}
	}
	s.Settle()
}

// A set is three values. Lists read only the first, and progress does not rewrite the last, which may be large.
const (
	setKind      = "set"
	setItemsKind = "set_items"
	setCallsKind = "set_calls"
)

func (s *History) setPurpose(kind, id string) string { return kind + " " + s.URL + " " + id }

func putSetPart[T any](ctx context.Context, s *History, kind string, set *Set, value T) error {
	sealed, err := sealCopy(ctx, s, s.setPurpose(kind, set.ID), value)
	if err != nil {
		return err
	}
	// A set outlives the undo copies that it leads to.
	return s.Store.Put(ctx, s.Key(kind, set.ID), sealed, Life)
}

// StageSet stores a new set, or one that has gained items.
func (s *History) StageSet(ctx context.Context, set *Set) error {
	calls := make([][]Invocation, len(set.Items))
	for i, item := range set.Items {
		calls[i] = item.Calls
	}
	if err := putSetPart(ctx, s, setCallsKind, set, calls); err != nil {
		return err
	}
	return s.saveSet(ctx, set)
}

// SaveSet stores a set's progress, which a full site does not refuse.
func (s *History) SaveSet(ctx context.Context, set *Set) error {
	return s.saveSet(store.Unlimited(context.WithoutCancel(ctx)), set)
}

func (s *History) saveSet(ctx context.Context, set *Set) error {
	set.Tally()
	var writes errgroup.Group
	writes.Go(safe.Task(func() error { return putSetPart(ctx, s, setItemsKind, set, set.Items) }))
	writes.Go(safe.Task(func() error { return putSetPart(ctx, s, setKind, set, set) }))
	if err := writes.Wait(); err != nil || set.State != SetDiscarded && set.State != SetUndone {
		return err
	}
	return s.Store.Delete(ctx, s.Key(setCallsKind, set.ID))
}

// LoadSet answers alike for a set that is not there and one that is somebody else's. A nil viewer sees all. The calls of a
// set that can no longer be applied may be gone.
func (s *History) LoadSet(ctx context.Context, viewer *wordpress.User, id string) (*Set, error) {
	id = strings.ToLower(strings.TrimSpace(id))
	set, err := loadSealed[Set](ctx, s, setKind, id, s.setPurpose(setKind, id))
	var items *[]*Item
	if err == nil && (viewer == nil || set.VisibleTo(viewer)) {
		items, err = loadSealed[[]*Item](ctx, s, setItemsKind, id, s.setPurpose(setItemsKind, id))
	}
	if errors.Is(err, store.ErrNotFound) || err == nil && items == nil {
		return nil, fault.SetNotFound.Errorf("There is no change set %.40q that you may see. A set is kept for 30 days.", id)
	} else if err != nil {
		return nil, err
	}
	set.Items = *items
	set.Tally()
	calls, err := loadSealed[[][]Invocation](ctx, s, setCallsKind, id, s.setPurpose(setCallsKind, id))
	if errors.Is(err, store.ErrNotFound) {
		return set, nil
	}
	for i := 0; err == nil && i < min(len(set.Items), len(*calls)); i++ {
		set.Items[i].Calls = (*calls)[i]
	}
	return set, err
}

// Sets lists the site's change sets, newest first and without their items.
func (s *History) Sets(ctx context.Context) (sets []Set, err error) {
	err = s.Store.Scan(ctx, s.URL, setKind, func(id string, sealed []byte) error {
		set, err := openSealed[Set](ctx, s, s.setPurpose(setKind, id), sealed)
		if err == nil {
			sets = append(sets, *set)
		}
		return err
	})
	slices.SortFunc(sets, func(a, b Set) int { return cmp.Or(b.Created.Compare(a.Created), cmp.Compare(a.ID, b.ID)) })
	return sets, err
}
