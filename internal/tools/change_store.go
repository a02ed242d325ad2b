package tools

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/go-json-experiment/json"
	"golang.org/x/sync/errgroup"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

const (
	changeLife = 30 * 24 * time.Hour
	// changeBudget caps a site's copies. Each counts for changeOverhead more than its size, which
	// caps their number too.
	changeBudget   = 256 << 20
	changeOverhead = 8 << 10

	// Entries are kept apart from copies, so that listing and pruning read no copy.
	changeEntryKind = "change"
	changeCopyKind  = "change_copy"
)

// History holds a site's undo copies, and the values that later calls build on.
type History struct {
	URL   string
	Store store.Store
	Keys  *keyring.Ring
	Memo  *Memo
}

// Key names a value of the site's in the store.
func (s *History) Key(kind, id string) store.Key { return store.Key{Site: s.URL, Kind: kind, ID: id} }

// changeEntry lists a stored change, or with no Tool a kept value. Only its label holds content, and that is sealed.
type changeEntry struct {
	ID       string    `json:"id"`
	Time     time.Time `json:"time"`
	User     int       `json:"user"`
	Tool     string    `json:"tool"`
	Target   string    `json:"target"`
	Label    []byte    `json:"label"` // the summary
	Private  bool      `json:"private,omitzero"`
	Final    bool      `json:"final,omitzero"`
	UndoneBy string    `json:"undone_by,omitzero"`
	Cost     int64     `json:"cost"`
}

func newChangeEntry(user int, tool string) *changeEntry {
	return &changeEntry{ID: "chg_" + strings.ToLower(rand.Text()[:16]), Time: time.Now().UTC(), User: user, Tool: tool}
}

func (e *changeEntry) visibleTo(user *wordpress.User) bool {
	return e.Tool != "" && (e.User == user.ID || user.Can("manage_options"))
}

func (e *changeEntry) life() time.Duration {
	return max(time.Until(e.Time.Add(changeLife)), time.Second)
}

// changePurpose ties a sealed value to its site, its change and its user, so that an edit of the
// store cannot hand one user's copy to another.
func (s *History) changePurpose(part string, e *changeEntry) string {
	return fmt.Sprintf("change %s %s %s %d", part, s.URL, e.ID, e.User)
}

// saveChange stores the change under the entry, in place of any earlier form, and sets its Version.
func (s *History) saveChange(ctx context.Context, entry *changeEntry, change *Change) (err error) {
	change.Version = digestFields(change.After)
	kept := *change
	kept.Before, kept.After = changedFields(change.Before, change.After)
	entry.Target, entry.Private, entry.Final = change.Target(), change.Private, change.Final != ""
	if entry.Label, err = s.Keys.Seal(ctx, s.changePurpose("label", entry), []byte(change.Summary)); err != nil {
		return err
	}
	return saveCopy(ctx, s, entry, s.changePurpose("copy", entry), kept)
}

// keep stores a value that later calls build on, such as a proposal, or drops it if it is nil. It lives and is pruned like
// the user's changes.
func (s *History) keep(ctx context.Context, user int, name string, value Fields) error {
	if value == nil {
		return s.dropChange(ctx, name)
	}
	return saveCopy(ctx, s, &changeEntry{ID: name, Time: time.Now().UTC(), User: user}, s.keptPurpose(name), value)
}

// loadKept returns nil where nothing is kept.
func loadKept[T any](ctx context.Context, s *History, name string) (*T, error) {
	value, err := loadCopy[T](ctx, s, name, s.keptPurpose(name))
	if errors.Is(err, store.ErrNotFound) {
		err = nil
	}
	return value, err
}

func (s *History) keptPurpose(name string) string { return "kept " + s.URL + " " + name }

func loadCopy[T any](ctx context.Context, s *History, id, purpose string) (*T, error) {
	sealed, err := s.Store.Get(ctx, s.Key(changeCopyKind, id))
	if err != nil {
		return nil, err
	}
	plain, err := s.Keys.Open(ctx, purpose, sealed)
	if err != nil {
		return nil, err
	}
	value := new(T)
	return value, json.Unmarshal(plain, value, replyOptions)
}

func saveCopy[T any](ctx context.Context, s *History, entry *changeEntry, purpose string, value T) error {
	plain, err := json.Marshal(value, replyOptions)
	if err != nil {
		return fmt.Errorf("encoding a copy: %w", err)
	}
	sealed, err := s.Keys.Seal(ctx, purpose, plain)
	if err != nil {
		return err
	}
	cost := int64(len(sealed)) + changeOverhead
	if err := s.makeRoomForChange(ctx, cost-entry.Cost); err != nil {
		return err
	}
	entry.Cost = cost
	// Side by side, the two writes share one wait for the disk or the network.
	var writes errgroup.Group
	writes.Go(func() error { return s.Store.Put(ctx, s.Key(changeCopyKind, entry.ID), sealed, entry.life()) })
	writes.Go(func() error { return s.saveChangeEntry(ctx, entry) })
	return writes.Wait()
}

func (s *History) saveChangeEntry(ctx context.Context, entry *changeEntry) error {
	return store.Save(ctx, s.Store, s.Key(changeEntryKind, entry.ID), entry, entry.life())
}

// markUndone notes which change undid another, for lists. Whether a change can be undone goes by what WordPress holds.
func (s *History) markUndone(ctx context.Context, id, by string) {
	if entry, err := store.Load[*changeEntry](ctx, s.Store, s.Key(changeEntryKind, id)); err == nil {
		entry.UndoneBy = by
		_ = s.saveChangeEntry(ctx, entry)
	}
}

// followUndos clears the entry's UndoneBy if that undo has itself been undone, so that the change stands again.
func (s *History) followUndos(ctx context.Context, entry *changeEntry) {
	const longest = 100
	undone := false
	for next, n := entry, 0; next.UndoneBy != "" && n < longest; n++ {
		undone = !undone
		var err error
		if next, err = store.Load[*changeEntry](ctx, s.Store, s.Key(changeEntryKind, next.UndoneBy)); err != nil {
			break
		}
	}
	if !undone {
		entry.UndoneBy = ""
	}
}

func (s *History) dropChange(ctx context.Context, id string) error {
	return errors.Join(s.Store.Delete(ctx, s.Key(changeCopyKind, id)), s.Store.Delete(ctx, s.Key(changeEntryKind, id)))
}

// loadChange answers alike for a change that is not there and one that is somebody else's.
func (s *History) loadChange(ctx context.Context, viewer *wordpress.User, id string) (*changeEntry, *Change, error) {
	id = strings.ToLower(id)
	entry, err := store.Load[*changeEntry](ctx, s.Store, s.Key(changeEntryKind, id))
	var change *Change
	if err == nil && entry.visibleTo(viewer) {
		change, err = loadCopy[Change](ctx, s, id, s.changePurpose("copy", entry))
	}
	if errors.Is(err, store.ErrNotFound) || err == nil && change == nil {
		err = Fail("change_not_found", "There is no change %.40q that you may see. Changes are kept for 30 days; list_changes shows them.", id)
	}
	return entry, change, err
}

// changeEntries lists the site's changes, newest first.
func (s *History) changeEntries(ctx context.Context) ([]*changeEntry, error) {
	entries, err := store.List[*changeEntry](ctx, s.Store, s.URL, changeEntryKind)
	slices.SortFunc(entries, func(a, b *changeEntry) int { return b.Time.Compare(a.Time) })
	return entries, err
}

// makeRoomForChange keeps the site within its budget. Each node counts what it adds, and reads the
// true sum once a minute, so a change costs no scan.
func (s *History) makeRoomForChange(ctx context.Context, cost int64) error {
	used, err := Remember(s.Memo, "change bytes", time.Minute, func() (*atomic.Int64, error) {
		used := new(atomic.Int64)
		sum, err := s.pruneChanges(ctx, changeBudget)
		used.Store(sum)
		return used, err
	})
	if err != nil || used.Add(cost) <= changeBudget {
		return err
	}
	// Going a little further spares the next changes a scan each.
	sum, err := s.pruneChanges(ctx, changeBudget-changeBudget/100-cost)
	if err == nil {
		used.Store(sum + cost)
	}
	return err
}

// pruneChanges drops copies until at most budget bytes are left, and returns how many are. The
// oldest of whoever holds the most goes first, so one busy agent cannot push out everybody's.
func (s *History) pruneChanges(ctx context.Context, budget int64) (int64, error) {
	entries, err := s.changeEntries(ctx)
	if err != nil {
		return 0, err
	}
	// An entry's depth is what its user's newer entries cost. The deepest go.
	var sum int64
	held, depth := map[int]int64{}, make(map[*changeEntry]int64, len(entries))
	for _, entry := range entries {
		depth[entry] = held[entry.User]
		held[entry.User] += entry.Cost
		sum += entry.Cost
	}
	slices.SortStableFunc(entries, func(a, b *changeEntry) int { return cmp.Compare(depth[a], depth[b]) })
	for _, entry := range slices.Backward(entries) {
		if sum <= budget {
			break
		}
		if err := s.dropChange(ctx, entry.ID); err != nil {
			return 0, err
		}
		sum -= entry.Cost
	}
	return sum, nil
}
