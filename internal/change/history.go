package change

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

const (
	// Life is how long an undo copy or a kept value stays.
	Life = 30 * 24 * time.Hour

	// Entries are kept apart from copies, so that listing and pruning read no copy.
	changeEntryKind = "change"
	changeCopyKind  = "change_copy"
)

// History holds a site's undo copies, and the values that later calls build on.
type History struct {
	URL   string
	Store store.Store
	Keys  *keyring.Ring
	Memo  *memo.Cache
}

// Key names a value of the site's in the store.
func (s *History) Key(kind, id string) store.Key { return store.Key{Site: s.URL, Kind: kind, ID: id} }

// Entry lists a stored change. Only its label holds content, and that is sealed. The first release also
// stored one, with no Tool, for each kept value.
type Entry struct {
	ID         string    `json:"id"`
	Time       time.Time `json:"time"`
	User       int       `json:"user"`
	Tool       string    `json:"tool"`
	Target     string    `json:"target"`
	Label      []byte    `json:"label"` // the summary
	Private    bool      `json:"private,omitzero"`
	Final      bool      `json:"final,omitzero"`
	UndoneBy   string    `json:"undone_by,omitzero"`
	Connection string    `json:"connection,omitzero"` // format 1 began without it
	Cost       int64     `json:"cost"`
}

// NewID makes the id of a change.
func NewID() string { return "chg_" + strings.ToLower(rand.Text()[:16]) }

// VisibleTo reports whether the user made the change, or is an administrator. Nil sees all.
func (e *Entry) VisibleTo(user *wordpress.User) bool {
	return e.Tool != "" && (user == nil || user.Sees(e.User, e.Time))
}

func (e *Entry) life() time.Duration {
	return max(time.Until(e.Time.Add(Life)), time.Second)
}

// purpose ties a sealed value to its site, its change and its user, so that an edit of the
// store cannot hand one user's copy to another.
func (s *History) purpose(part string, e *Entry) string {
	return fmt.Sprintf("change %s %s %s %d", part, s.URL, e.ID, e.User)
}

// save stores the change under the entry, in place of any earlier form, and sets its Version.
func (s *History) save(ctx context.Context, entry *Entry, change *Change) (err error) {
	change.Version = field.Digest(change.After)
	entry.Target, entry.Private, entry.Final = change.Target(), change.Private, change.Final != ""
	if entry.Label, err = s.Keys.Seal(ctx, s.purpose("label", entry), []byte(change.Summary)); err != nil {
		return err
	}
	sealed, err := sealCopy(ctx, s, s.purpose("copy", entry), change.compact())
	if err != nil {
		return err
	}
	key := s.Key(changeCopyKind, entry.ID)
	entry.Cost = store.Cost(key, len(sealed)) + store.Cost(s.Key(changeEntryKind, entry.ID), len(entry.Label))
	// Side by side, the two writes share one wait for the disk or the network.
	var writes errgroup.Group
	writes.Go(safe.Task(func() error { return s.Store.Put(ctx, key, sealed, entry.life()) }))
	writes.Go(safe.Task(func() error { return s.saveEntry(ctx, entry) }))
	return writes.Wait()
}

// keep stores a value that later calls build on, such as a proposal, or drops it if it is nil. It has no entry, so Reclaim
// never takes it.
func (s *History) keep(ctx context.Context, name string, value field.Map) error {
	if value == nil {
		return s.drop(ctx, name)
	}
	sealed, err := sealCopy(ctx, s, s.keptPurpose(name), value)
	if err != nil {
		return err
	}
	if err := s.Store.Put(ctx, s.Key(changeCopyKind, name), sealed, Life); err != nil {
		return err
	}
	return s.listProposal(ctx, name, time.Now().UTC())
}

// LoadKept returns nil where nothing is kept.
func LoadKept[T any](ctx context.Context, s *History, name string) (*T, error) {
	value, err := loadSealed[T](ctx, s, changeCopyKind, name, s.keptPurpose(name))
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return value, err
}

func (s *History) keptPurpose(name string) string { return "kept " + s.URL + " " + name }

func loadSealed[T any](ctx context.Context, s *History, kind, id, purpose string) (*T, error) {
	sealed, err := s.Store.Get(ctx, s.Key(kind, id))
	if err != nil {
		return nil, err
	}
	return openSealed[T](ctx, s, purpose, sealed)
}

func openSealed[T any](ctx context.Context, s *History, purpose string, sealed []byte) (*T, error) {
	plain, err := s.Keys.Open(ctx, purpose, sealed)
	if err != nil {
		return nil, err
	}
	value := new(T)
	return value, json.Unmarshal(plain, value, field.JSONOptions)
}

func sealCopy[T any](ctx context.Context, s *History, purpose string, value T) ([]byte, error) {
	plain, err := json.Marshal(value, field.JSONOptions)
	if err != nil {
		return nil, fmt.Errorf("encoding a copy: %w", err)
	}
	return s.Keys.Seal(ctx, purpose, plain)
}

func (s *History) saveEntry(ctx context.Context, entry *Entry) error {
	return store.Save(ctx, s.Store, s.Key(changeEntryKind, entry.ID), entry, entry.life())
}

// markUndone notes which change undid another, for lists. Whether a change can be undone goes by what WordPress holds.
func (s *History) markUndone(ctx context.Context, id, by string) {
	if entry, err := store.Load[*Entry](ctx, s.Store, s.Key(changeEntryKind, id)); err == nil {
		entry.UndoneBy = by
		_ = s.saveEntry(store.Unlimited(ctx), entry)
	}
}

// FollowUndos clears the entry's UndoneBy if that undo has itself been undone, so that the change stands again.
func (s *History) FollowUndos(ctx context.Context, entry *Entry) {
	const longest = 100
	undone := false
	for next, n := entry, 0; next.UndoneBy != "" && n < longest; n++ {
		undone = !undone
		var err error
		if next, err = store.Load[*Entry](ctx, s.Store, s.Key(changeEntryKind, next.UndoneBy)); err != nil {
			break
		}
	}
	if !undone {
		entry.UndoneBy = ""
	}
}

// Forget drops the copy of a change that turns out not to have been made. One that stays is harmless.
func (s *History) Forget(ctx context.Context, id string) { _ = s.drop(ctx, id) }

func (s *History) drop(ctx context.Context, id string) error {
	return errors.Join(s.Store.Delete(ctx, s.Key(changeCopyKind, id)), s.Store.Delete(ctx, s.Key(changeEntryKind, id)))
}

// Load answers alike for a change that is not there and one that is somebody else's.
func (s *History) Load(ctx context.Context, viewer *wordpress.User, id string) (*Entry, *Change, error) {
	id = strings.ToLower(id)
	entry, err := store.Load[*Entry](ctx, s.Store, s.Key(changeEntryKind, id))
	var change *Change
	if err == nil && entry.VisibleTo(viewer) {
		change, err = s.Copy(ctx, entry)
	}
	if errors.Is(err, store.ErrNotFound) || err == nil && change == nil {
		err = fault.ChangeNotFound.Errorf("There is no change %.40q that you may see. Changes are kept for up to 30 days; list_changes shows them.", id)
	}
	return entry, change, err
}

// Entries lists the site's changes, newest first.
func (s *History) Entries(ctx context.Context) ([]*Entry, error) {
	entries, err := store.List[*Entry](ctx, s.Store, s.URL, changeEntryKind)
	slices.SortFunc(entries, func(a, b *Entry) int { return b.Time.Compare(a.Time) })
	return entries, err
}

// Undoable reports whether an undo is worth offering. Call History.FollowUndos first.
func (e *Entry) Undoable() bool { return !e.Final && e.UndoneBy == "" }

// PostID is 0 for a change of anything but a post or its proposal.
func (e *Entry) PostID() (id int) {
	if kind, thing, _ := strings.Cut(e.Target, ":"); kind == "post" || kind == "proposal" {
		id, _ = strconv.Atoi(thing)
	}
	return id
}

// Summary opens an entry's label. One that is damaged gives "", and so does not hide a list.
func (s *History) Summary(ctx context.Context, e *Entry) string {
	summary, _ := s.Keys.Open(ctx, s.purpose("label", e), e.Label)
	return string(summary)
}

// Copy opens an entry's undo copy, for whoever may see the entry.
func (s *History) Copy(ctx context.Context, e *Entry) (*Change, error) {
	change, err := loadSealed[Change](ctx, s, changeCopyKind, e.ID, s.purpose("copy", e))
	if err == nil && change.Owner == 0 { // In format 1, only its own user could edit a proposal.
		change.Owner = e.User
	}
	return change, err
}
