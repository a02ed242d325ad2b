package tools

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// openGate lets every change through.
type openGate struct{ Gate }

func (openGate) Commit(context.Context) error { return nil }

func changeTestCall(t testing.TB) *Call {
	t.Helper()
	file := store.NewFile(filepath.Join(t.TempDir(), "store"))
	t.Cleanup(func() { _ = file.Close() })
	keys := keyring.New(file)
	keys.SetSecrets(strings.Repeat("s", 32))
	return &Call{
		Site: Site{URL: "https://example.com", Store: file, Keys: keys, Memo: new(Memo)},
		Tool: &Tool{Name: "update_term"}, User: &wordpress.User{ID: 2}, Gate: openGate{},
	}
}

func renameTerm(ctx context.Context, c *Call, fault error) (Changed, error) {
	change := &Change{Kind: "term", Thing: "7", Summary: "Rename Marzipan", Before: parseFields(`{"name":"Marzipan","slug":"m"}`), Sent: parseFields(`{"name":"Nougat"}`)}
	return c.apply(ctx, change, func() (Fields, error) { return change.After, fault })
}

func TestACopyIsSealedAndSeenOnlyByItsUserOrAnAdministrator(t *testing.T) {
	c := changeTestCall(t)
	changed, err := renameTerm(t.Context(), c, nil)
	if err != nil {
		t.Fatal(err)
	}
	for _, kind := range []string{changeEntryKind, changeCopyKind} {
		if value, err := c.Site.Store.Get(t.Context(), c.Site.Key(kind, changed.ChangeID)); err != nil || bytes.Contains(value, []byte("Marzipan")) {
			t.Errorf("%s: %q, %v", kind, value, err)
		}
	}
	for viewer, sees := range map[*wordpress.User]bool{c.User: true, {ID: 3}: false, {ID: 1, Capabilities: wordpress.Capabilities{"manage_options": true}}: true} {
		view, err := c.Site.ViewChange(t.Context(), viewer, changed.ChangeID, policy.Masked)
		if (err == nil) != sees || sees && (view.Before != "name: Marzipan\n" || view.After != "name: Nougat\n" || !view.Undoable) {
			t.Errorf("user %d: %+v, %v", viewer.ID, view, err)
		}
	}
}

func TestACopyOutlivesOnlyAWriteThatMayHaveHappened(t *testing.T) {
	for fault, kept := range map[error]int{
		&wordpress.Fault{Cause: wordpress.Slow, Unknown: true}: 1,
		&wordpress.Fault{Cause: wordpress.Busy}:                0,
		&wordpress.Error{Status: 403}:                          0,
	} {
		c := changeTestCall(t)
		_, err := renameTerm(t.Context(), c, fault)
		entries, _ := c.Site.changeEntries(t.Context())
		if !errors.Is(err, fault) || len(entries) != kept || kept == 1 && !strings.Contains(err.Error(), entries[0].ID) {
			t.Errorf("%#v: %d copies, %v", fault, len(entries), err)
		}
	}
}

func TestPruningTakesTheOldestOfWhoeverHoldsTheMost(t *testing.T) {
	c := changeTestCall(t)
	var ids []string
	for _, user := range []int{1, 2, 2, 2, 2} {
		c.User = &wordpress.User{ID: user}
		changed, err := renameTerm(t.Context(), c, nil)
		if err != nil {
			t.Fatal(err)
		}
		ids = append(ids, changed.ChangeID)
	}
	if _, err := c.Site.pruneChanges(t.Context(), 4*changeOverhead); err != nil {
		t.Fatal(err)
	}
	for i, id := range ids {
		_, err := c.Site.Store.Get(t.Context(), c.Site.Key(changeCopyKind, id))
		if gone := i == 1 || i == 2; errors.Is(err, store.ErrNotFound) != gone {
			t.Errorf("copy %d: %v", i, err)
		}
	}
}

func TestAKeptValueCountsTowardsTheCapAndIsNoChange(t *testing.T) {
	c, ctx := changeTestCall(t), t.Context()
	if err := keep(ctx, c, "proposal 7 2", strings.Repeat("x", changeOverhead)); err != nil {
		t.Fatal(err)
	}
	if _, _, err := c.Site.loadChange(ctx, c.User, "proposal 7 2"); err == nil || !strings.Contains(err.Error(), "no change") {
		t.Errorf("as a change: %v", err)
	}
	for _, budget := range []int64{3 * changeOverhead, 2 * changeOverhead} {
		_, pruned := c.Site.pruneChanges(ctx, budget)
		value, err := loadKept[string](ctx, c, "proposal 7 2")
		if pruned != nil || err != nil || (value != nil) != (budget == 3*changeOverhead) {
			t.Errorf("within %d bytes: kept %v, %v, %v", budget, value != nil, pruned, err)
		}
	}
}
