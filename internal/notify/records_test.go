package notify

import (
	"bytes"
	"fmt"
	"net/http"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// write adds records to a site's trail, and gives their request ids.
func (n node) write(where, name string, count int) (ids []string) {
	for i := range count {
		ids = append(ids, fmt.Sprint(where, " ", name, " ", i))
		n.trail.Write(audit.Record{Site: where, RequestID: ids[i], Event: audit.EventCall, User: "alice", Outcome: audit.OK})
	}
	n.trail.Flush()
	return ids
}

func shipped(posts []post) (ids []string) {
	for _, message := range delivered[map[string][]audit.Record](posts) {
		for _, r := range message.Data["records"] {
			ids = append(ids, r.RequestID)
		}
	}
	return ids
}

func sameIDs(t *testing.T, got, want []string) {
	t.Helper()
	equal(t, "how many records were delivered", len(got), len(want))
	equal(t, "the records", slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(want)))
}

func TestEachRecordIsShippedOnceWhateverFails(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		a := w.node()
		want := a.write(site, "before there was a hook", 3)
		a.reload(hookOf(Record))
		b := w.node(hookOf(Record))
		equal(t, "what was there", shipped(w.after(5*time.Second)), want)

		for i, failure := range []int{unreachable, silent, http.StatusInternalServerError, http.StatusUnauthorized} {
			w.answers(failure)
			want = slices.Concat(want, a.write(site, fmt.Sprint("a", i), 2*maxBatch+1), b.write(fmt.Sprint("https://new.example/", i), "b", 2), b.write("", fmt.Sprint("no site", i), 1))
			w.after(term + time.Minute)
			a.reload(hookOf(Record))
			w.answers(http.StatusOK)
			sameIDs(t, shipped(w.after(2*longestWait)), want)
		}

		// Whichever was sending, the node that is left goes on from the saved position.
		a.Close()
		want = append(want, b.write(site, "one node", 2)...)
		sameIDs(t, shipped(w.after(time.Minute)), want)
		b.Close()
		want = append(want, b.write(site, "no node", 2)...)
		w.node(hookOf(Record))
		got := shipped(w.after(2 * term))
		sameIDs(t, got, want)
		others := func(id string) bool { return !strings.HasPrefix(id, site) }
		equal(t, "the order within a site", slices.DeleteFunc(got, others), slices.DeleteFunc(want, others))
	})
}

func TestManySitesShareAMessageThatFitsTheCollector(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		n := w.node()
		want := n.write("https://a-busy.example", "busy", 5*maxBatch)
		for i := range 40 {
			want = append(want, n.write(fmt.Sprint("https://site.example/", i), "quiet", 1)...)
		}
		w.answerWith(func(body []byte, _ http.Header) int {
			if len(body) > 50<<10 {
				return http.StatusRequestEntityTooLarge
			}
			return http.StatusOK
		})
		n.reload(hookOf(Record))
		posts := w.after(time.Minute)
		got := shipped(posts)
		sameIDs(t, got, want)
		equal(t, "that the quiet sites did not wait for the busy one", slices.Contains(got[:maxBatch], want[len(want)-1]), true)
		equal(t, "that messages are few", len(posts) < 30, true)
	})
}

func TestAChangeIsShippedWithItsOutcomeOrAsUnknown(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		n := w.node(hookOf(Record))
		change := audit.Record{Site: site, RequestID: "died", Event: audit.EventCall, User: "alice"}
		must(n.trail.Begin(t.Context(), change))
		change.RequestID = "finished"
		intent := must(n.trail.Begin(t.Context(), change))
		equal(t, "records while both run", shipped(w.after(time.Minute)), nil)
		change.Outcome = audit.OK
		n.trail.Finish(intent, change)
		posts := w.after(time.Hour)
		equal(t, "records", shipped(posts), []string{"finished", "died"})
		equal(t, "its reason", delivered[map[string][]audit.Record](posts)[1].Data["records"][0].Reason, "outcome_unknown")
	})
}

func TestShippingGoesOnInAnotherStore(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		old := w.node(hookOf(Record))
		want := old.write(site, "sent", 3)
		w.after(time.Minute)
		old.Close()
		want = append(want, old.write(site, "not sent", 3)...)
		var export bytes.Buffer
		must(0, store.Export(t.Context(), w.store, &export))
		must(0, w.store.Close())

		w.store = store.NewFile(filepath.Join(t.TempDir(), "next.db"))
		must(store.Import(t.Context(), w.store, &export, func(store.Key, []byte) error { return nil }))
		want = append(want, w.node(hookOf(Record)).write(site, "new", 3)...)
		equal(t, "records", shipped(w.after(2*term)), want)
	})
}

func TestShippingGoesOnAfterARename(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		const renamed = "https://renamed.example"
		n := w.node(hookOf(Record))
		want := n.write(site, "sent", 3)
		w.after(time.Minute)
		w.answers(unreachable)
		want = append(want, n.write(site, "not sent", 3)...)
		n.reload()
		w.after(time.Minute)
		must(0, store.Move(t.Context(), w.store, site, renamed, func(store.Key, []byte) bool { return false }))
		want = append(want, n.write(renamed, "new", 3)...)
		w.answers(http.StatusOK)
		n.reload(hookOf(Record))
		equal(t, "records", shipped(w.after(time.Minute)), want)
	})
}

func TestRecordsThatWerePrunedUnsentAreOwnedUp(t *testing.T) {
	run(t, func(t *testing.T, w *world) {
		n := w.node(hookOf(Record))
		n.trail.Configure(zap.NewNop(), 0, 10)
		n.write(site, "sent", 1)
		w.after(time.Minute)
		n.reload()
		for i := range 5 {
			n.write(site, fmt.Sprint(i), 10)
		}
		w.after(time.Minute)
		n.reload(hookOf(Record))
		equal(t, "records", len(shipped(w.after(time.Minute))), 11)
		equal(t, "complaints", w.log.FilterMessageSnippet("pruned before").Len(), 1)
	})
}
