package tokens

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func TestPagesByUserHoldEachListedConnectionOnce(t *testing.T) {
	file := store.NewFile(filepath.Join(t.TempDir(), "store.db"))
	t.Cleanup(func() { _ = file.Close() })
	m, past := &Manager{Site: "https://example.com", Store: file}, time.Now().Add(-time.Minute)
	for _, c := range []Connection{
		{ID: "c1", User: "C"}, {ID: "a1", User: "a"}, {ID: "a2", User: "a", Expires: past}, {ID: "a3", User: "a"}, {ID: "d1", User: "d"},
		{ID: "revoked", User: "b", Revoked: past}, {ID: "revoked last", User: "e", Revoked: past},
		{ID: "sign-in", User: "a", Door: DoorConsole}, {ID: "abandoned", User: "d", Door: DoorOAuth, Expires: past},
	} {
		if err := m.Add(t.Context(), &c); err != nil {
			t.Fatal(err)
		}
	}
	var got []string
	for from := ""; from != "" || got == nil; {
		page, next, err := m.ByUser(t.Context(), from, 2)
		if err != nil {
			t.Fatal(err)
		}
		for _, c := range page {
			got = append(got, c.ID)
		}
		got, from = append(got, "|"), next
	}
	if text := strings.Join(got, " "); text != "a1 a2 a3 | c1 d1 |" {
		t.Errorf("got %s", text)
	}
	if _, err := file.Get(t.Context(), m.rosterKey("b")); !errors.Is(err, store.ErrNotFound) {
		t.Errorf("the roster of a user without connections: %v", err)
	}
}

func TestAMendedRosterHoldsImportedConnections(t *testing.T) {
	file := store.NewFile(filepath.Join(t.TempDir(), "store.db"))
	t.Cleanup(func() { _ = file.Close() })
	ctx, m := t.Context(), &Manager{Site: "https://example.com", Store: file}
	err := errors.Join(
		m.Add(ctx, &Connection{ID: "own", User: "a", Created: time.Now()}),
		store.Save(ctx, file, m.key("imported"), Connection{ID: "imported", User: "a", Created: time.Now().Add(-time.Hour)}, 0),
		MendRosters(ctx, file, m.Site),
	)
	got, listErr := m.OfUser(ctx, "a")
	if err != nil || listErr != nil || len(got) != 2 || got[0].ID != "imported" || got[1].ID != "own" {
		t.Errorf("got %+v, %v, %v", got, err, listErr)
	}
}
