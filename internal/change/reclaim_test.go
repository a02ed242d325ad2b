package change

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

func TestOnlyOldCopiesOfThoseWhoKeepAsMuchMakeRoom(t *testing.T) {
	history := testEngine(t, nil).History
	as := func(user int) context.Context { return store.WithOwner(t.Context(), strconv.Itoa(user)) }
	add := func(user int, name string, age time.Duration) error {
		entry := &Entry{ID: name, Time: time.Now().Add(-age), User: user, Tool: "update_term"}
		return history.save(as(user), entry, &Change{Kind: "term", Before: field.Map{"name": schema.Quote(strings.Repeat("x", 20_000))}})
	}
	const day = 24 * time.Hour
	err := errors.Join(add(1, "another's", 20*day), add(2, "oldest", 10*day), add(2, "old", 8*day), add(2, "recent", 6*day),
		history.keep(as(2), "proposal 7 2", field.Parse([]byte(`{"text":"Waiting"}`))))
	if err != nil {
		t.Fatal(err)
	}
	history.Store.SetBudget(store.Budget{Bytes: 260_000, Reclaim: func(ctx context.Context, _, user string, bytes int64) bool {
		return history.Reclaim(ctx, user, bytes)
	}})
	var went []string
	for i := 0; err == nil && i < 20; i++ {
		err = add(2, fmt.Sprint("new", i), 0)
		for _, name := range []string{"another's", "recent", "oldest", "old", "new0", "proposal 7 2"} {
			if _, missing := history.Store.Get(t.Context(), history.Key(changeCopyKind, name)); missing != nil && !slices.Contains(went, name) {
				went = append(went, name)
			}
		}
	}
	if !errors.Is(err, store.ErrFull) || !slices.Equal(went, []string{"oldest", "old"}) {
		t.Errorf("%q went, and then: %v", went, err)
	}
}

func TestAChangeWithNoRoomForItsCopyIsNotSent(t *testing.T) {
	for _, creates := range []bool{false, true} {
		site := renamingSite()
		e := testEngine(t, site)
		e.History.Store.SetBudget(store.Budget{Bytes: 5000}) // The entry or the copy fits, and not both.
		step := renameStep(e)
		if creates {
			step.Before, step.Thing, step.Source = nil, "", nil
		}
		outcomes, err := e.Apply(t.Context(), Steps{step})
		usage, _ := e.History.Store.Usage(t.Context(), e.History.URL)
		if !errors.Is(err, store.ErrFull) || outcomes[0].State != NotApplied || slices.Contains(site.requests, http.MethodPost) || usage.Total != 0 {
			t.Errorf("a creation: %t: %v after %v, keeping %d bytes", creates, err, site.requests, usage.Total)
		}
	}
}

func TestACopyWithADeltaIsShownAndRestored(t *testing.T) {
	history, filler := testEngine(t, nil).History, strings.Repeat("All work and no play. ", 5000)
	before, after := field.Map{"content": schema.Quote(filler + "Jack " + filler)}, field.Map{"content": schema.Quote(filler + "Jill " + filler)}
	entry, user := &Entry{ID: NewID(), Time: time.Now().UTC(), User: 2, Tool: "update_post"}, &wordpress.User{ID: 2}
	if err := history.save(t.Context(), entry, &Change{Kind: "post", Before: before, After: after}); err != nil || entry.Cost > 6000 {
		t.Fatalf("it counts for %d bytes: %v", entry.Cost, err)
	}
	view, _, err := show(t, history, user, entry.ID)
	if err != nil || !strings.Contains(view.Before, "play. Jack All") || !strings.Contains(view.After, "play. Jill All") {
		t.Errorf("%+v, %v", view, err)
	}
	_, change, err := history.Load(t.Context(), user, entry.ID)
	if err != nil || change.Version == field.Digest(after) {
		t.Fatalf("the first release would undo it without its content: %v", err)
	}
	if err := change.Rewind(after); err != nil || field.Digest(change.Before) != field.Digest(before) {
		t.Errorf("it restores %.100s: %v", change.Before["content"], err)
	}
}
