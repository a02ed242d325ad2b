package change

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"io"
	"net/http"
	"net/url"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/field"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

func testEngine(t testing.TB, site http.RoundTripper) *Engine {
	t.Helper()
	file := store.NewFile(filepath.Join(t.TempDir(), "store"))
	t.Cleanup(func() { _ = file.Close() })
	keys := keyring.New(file)
	keys.SetSecrets(strings.Repeat("s", 32))
	history := &History{URL: "https://example.com", Store: file, Keys: keys, Memo: new(memo.Cache)}
	locks := &Locks{History: history, Wait: time.Minute}
	t.Cleanup(locks.Release)
	return &Engine{
		History: history, Locks: locks, User: 2, Tool: "update_term", Allowed: func(context.Context) error { return nil },
		WP: wordpress.Client{Home: new(url.URL), Transport: site, Timeout: time.Minute, Slots: wordpress.NewSlots(1), Meter: new(wordpress.Meter)},
	}
}

// termSite holds one term. A write stores becomes, if that is set, and is answered with the status and the answer.
type termSite struct {
	held, becomes, answer string
	status                int
	requests              []string
}

const (
	marzipan = `{"id":7,"name":"Marzipan","slug":"m"}`
	nougat   = `{"id":7,"name":"Nougat","slug":"m"}`
)

func renamingSite() *termSite {
	return &termSite{held: marzipan, becomes: nougat, answer: nougat, status: 200}
}

func (s *termSite) RoundTrip(r *http.Request) (*http.Response, error) {
	method, status, answer := cmp.Or(r.URL.Query().Get("_method"), r.Method), http.StatusOK, s.held
	if s.requests = append(s.requests, method); method != http.MethodGet {
		s.held, status, answer = cmp.Or(s.becomes, s.held), s.status, s.answer
	}
	return &http.Response{StatusCode: status, Header: http.Header{"Content-Type": {"application/json"}}, Body: io.NopCloser(strings.NewReader(answer))}, nil
}

func renameStep(e *Engine) *Step {
	before, sent, scope := field.Parse([]byte(`{"name":"Marzipan","slug":"m"}`)), field.Parse([]byte(`{"name":"Nougat"}`)), []string{"name", "slug"}
	return &Step{
		Change:  Change{Kind: "term", Thing: "7", Summary: "Rename Marzipan", Before: before, Sent: sent, Scope: scope},
		Source:  (&Source{Kind: "term", Lock: "term:7", Route: "/term", Scope: scope}).Stamp(e.WP, before, ""),
		Request: wordpress.Request{Method: http.MethodPost, Route: "/term"}, Body: sent,
	}
}

func TestEachStepEndsInOneOfThreeStates(t *testing.T) {
	const refusal, fatal = `{"code":"rest_cannot_update","message":"No."}`, `{"code":"internal_server_error","message":"Fatal."}`
	for name, c := range map[string]struct {
		site     termSite
		adjust   func(*Step)
		state    State
		requests string
	}{
		"made":                         {*renamingSite(), nil, Applied, "GET POST"},
		"saved by a person meanwhile":  {termSite{held: nougat}, nil, NotApplied, "GET"},
		"refused":                      {termSite{held: marzipan, status: 403, answer: refusal}, nil, NotApplied, "GET POST"},
		"crashed before the save":      {termSite{held: marzipan, status: 500, answer: fatal}, nil, NotApplied, "GET POST GET"},
		"crashed after the save":       {termSite{held: marzipan, becomes: nougat, status: 500, answer: fatal}, nil, Unknown, "GET POST GET"},
		"refused after a part":         {termSite{held: marzipan, becomes: nougat, status: 403, answer: refusal}, func(s *Step) { s.SavesInParts = true }, Unknown, "GET POST GET"},
		"a deletion taken for a write": {termSite{held: marzipan, status: 200, answer: marzipan}, func(s *Step) { s.Sent, s.Proof = nil, ProofOfDeletion }, NotApplied, "GET POST GET"},
	} {
		e := testEngine(t, &c.site)
		step := renameStep(e)
		if c.adjust != nil {
			c.adjust(step)
		}
		outcomes, err := e.Apply(t.Context(), Steps{step})
		entries, _ := e.History.Entries(t.Context())
		if got := strings.Join(c.site.requests, " "); outcomes[0].State != c.state || (err == nil) != (c.state == Applied) || got != c.requests {
			t.Errorf("%s: %s after %s: %v", name, outcomes[0].State, got, err)
		}
		if kept := len(entries) == 1; kept != (c.state != NotApplied) || c.state == Unknown && !strings.Contains(err.Error(), entries[0].ID) {
			t.Errorf("%s: %d undo copies: %v", name, len(entries), err)
		}
	}
}

func TestAReadUnderTheLockIsNotRepeatedUnlessARequestCameAfterIt(t *testing.T) {
	for later, want := range []string{"POST", "GET POST"} {
		site := renamingSite()
		e := testEngine(t, site)
		if err := e.Locks.Take(t.Context(), "term:7"); err != nil {
			t.Fatal(err)
		}
		step := renameStep(e)
		step.Source.ended = time.Now().Add(time.Hour) // The machine's speed must not matter.
		e.WP.Meter.Requests += later
		if _, err := e.Apply(t.Context(), Steps{step}); err != nil || strings.Join(site.requests, " ") != want {
			t.Errorf("after %d more requests: %v, %v", later, site.requests, err)
		}
	}
}

func TestNoStepIsSentOnceTheCallIsNoLongerAllowed(t *testing.T) {
	site, paused := renamingSite(), errors.New("paused")
	e := testEngine(t, site)
	e.Allowed = func(context.Context) error {
		if site.held == nougat {
			return paused
		}
		return nil
	}
	first, second := renameStep(e), renameStep(e)
	second.Source = nil
	outcomes, err := e.Apply(t.Context(), Steps{first, second})
	if !errors.Is(err, paused) || outcomes[0].State != Applied || outcomes[1].State != NotApplied || len(site.requests) != 2 {
		t.Errorf("%s and %s after %v: %v", outcomes[0].State, outcomes[1].State, site.requests, err)
	}
	if told := fault.From(outcomes.Explain(err)).Message; !strings.Contains(told, first.Summary) {
		t.Errorf("the error hides what was made: %s", told)
	}
}

func TestACopyIsSealedAndSeenOnlyByItsUserOrAnAdministrator(t *testing.T) {
	e := testEngine(t, renamingSite())
	outcomes, err := e.Apply(t.Context(), Steps{renameStep(e)})
	if err != nil {
		t.Fatal(err)
	}
	id := outcomes[0].ChangeID
	for _, kind := range []string{changeEntryKind, changeCopyKind} {
		if value, err := e.History.Store.Get(t.Context(), e.History.Key(kind, id)); err != nil || bytes.Contains(value, []byte("Marzipan")) {
			t.Errorf("%s: %q, %v", kind, value, err)
		}
	}
	for viewer, sees := range map[*wordpress.User]bool{{ID: 2}: true, {ID: 3}: false, {ID: 1, Capabilities: wordpress.Capabilities{"manage_options": true}}: true} {
		view, undoable, err := show(t, e.History, viewer, id)
		if (err == nil) != sees || sees && (view.Before != "name: Marzipan\n" || view.After != "name: Nougat\n" || !undoable) {
			t.Errorf("user %d: %+v, %v", viewer.ID, view, err)
		}
	}
}

// show reads a stored change back as its viewer would see it.
func show(t *testing.T, history *History, viewer *wordpress.User, id string) (view Preview, undoable bool, err error) {
	entry, change, err := history.Load(t.Context(), viewer, id)
	if err != nil {
		return Preview{}, false, err
	}
	history.FollowUndos(t.Context(), entry)
	return change.Shown().preview(policy.Masked), entry.Undoable(), nil
}
