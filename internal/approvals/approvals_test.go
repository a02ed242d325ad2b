package approvals

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// story is a book with a clock of its own.
type story struct {
	Book
	t   *testing.T
	now time.Time
}

func newStory(t *testing.T) *story {
	t.Helper()
	file := store.NewFile(filepath.Join(t.TempDir(), "store.db"))
	t.Cleanup(func() { _ = file.Close() })
	keys := keyring.New(file)
	keys.SetSecrets("a secret for the tests of approvals")
	s := &story{t: t, now: time.Now()}
	s.Book = Book{Site: "https://example.com", Store: file, Keys: keys, Now: func() time.Time { return s.now }}
	return s
}

func call(arguments string) Request {
	return Request{Caller: "agent", Tool: "update_post", Digest: []byte(arguments), Tiers: policy.Write, Summary: "A private title"}
}

func someDetails() Details {
	return Details{Arguments: []Argument{{Name: "title", Value: "A private title"}}}
}

func (s *story) ask(call Request, want State, wantNew bool) Request {
	s.t.Helper()
	answer, err := s.Ask(s.t.Context(), call, someDetails)
	if err != nil || answer.State != want || answer.New != wantNew {
		s.t.Fatalf("got %s (new: %t), %v; want %s (new: %t)", answer.State, answer.New, err, want, wantNew)
	}
	return answer.Request
}

func (s *story) decide(request Request, state State, want error) {
	s.t.Helper()
	request.State = state
	if _, err := s.Decide(s.t.Context(), request); fmt.Sprint(err) != fmt.Sprint(want) || fault.ReasonOf(err) != fault.ReasonOf(want) {
		s.t.Fatalf("got %v, want %v", err, want)
	}
}

func (s *story) stored(kind string) (values []string) {
	s.t.Helper()
	err := s.Store.Scan(s.t.Context(), s.Site, kind, func(_ string, value []byte) error {
		values = append(values, string(value))
		return nil
	})
	if err != nil {
		s.t.Fatal(err)
	}
	return values
}

func TestARequestExpiresAfterADayApprovedOrNot(t *testing.T) {
	s := newStory(t)
	waiting, approved := s.ask(call("a"), Waiting, true), s.ask(call("b"), Waiting, true)
	s.now = s.now.Add(Life - time.Minute)
	s.ask(call("a"), Waiting, false)
	s.decide(approved, Approved, nil)
	s.now = s.now.Add(time.Minute)
	if list, err := s.List(t.Context(), Filter{}); err != nil || len(list) != 0 {
		t.Errorf("got %v, %v", list, err)
	}
	s.decide(waiting, Approved, ErrNotFound)
	s.ask(call("b"), Waiting, true)
}

func TestADenialIsHeardAndThenLapses(t *testing.T) {
	s := newStory(t)
	request := s.ask(call("a"), Waiting, true)
	s.decide(request, Denied, nil)
	s.decide(request, Approved, closed(Denied))
	s.now = s.now.Add(5 * denialStands)
	s.ask(call("a"), Denied, false)
	s.now = s.now.Add(denialStands - time.Minute)
	s.ask(call("a"), Denied, false)
	s.now = s.now.Add(time.Minute)
	s.ask(call("a"), Waiting, true)
}

func TestAnApprovalCanBeTakenBackUntilItIsUsed(t *testing.T) {
	s := newStory(t)
	first, second := s.ask(call("a"), Waiting, true), s.ask(call("b"), Waiting, true)
	s.decide(first, Approved, nil)
	s.decide(first, Denied, nil)
	s.ask(call("a"), Denied, false)
	s.decide(second, Approved, nil)
	s.ask(call("b"), Used, false)
	s.decide(second, Denied, closed(Used))
	s.decide(second, Approved, closed(Used))
}

func TestAnApprovalCoversOnlyWhatWasSeen(t *testing.T) {
	for name, alter := range map[string]func(*Request){
		"tool":      func(r *Request) { r.Tool = "trash_post" },
		"arguments": func(r *Request) { r.Digest = []byte("b") },
		"caller":    func(r *Request) { r.Caller = "another" },
		"tiers":     func(r *Request) { r.Tiers |= policy.Publish },
		"target":    func(r *Request) { r.Version = "later" },
	} {
		t.Run(name, func(t *testing.T) {
			s, other := newStory(t), call("a")
			s.decide(s.ask(call("a"), Waiting, true), Approved, nil)
			alter(&other)
			s.ask(other, Waiting, true)
		})
	}
}

func TestListsPickByUserAndStateAndFindGoesByID(t *testing.T) {
	s, theirs := newStory(t), call("a")
	theirs.Caller, theirs.UserID = "another", 2
	denied, waiting := s.ask(call("a"), Waiting, true), s.ask(call("b"), Waiting, true)
	s.decide(denied, Denied, nil)
	s.now = s.now.Add(time.Second)
	theirs = s.ask(theirs, Waiting, true)
	s.decide(theirs, Approved, nil)
	for filter, want := range map[Filter][]Request{
		{}: {theirs, waiting, denied}, {Waiting: true}: {waiting}, {UserID: 2}: {theirs}, {UserID: 2, Waiting: true}: nil,
	} {
		got, err := s.List(t.Context(), filter)
		if err != nil || !slices.EqualFunc(got, want, func(a, b Request) bool { return a.ID == b.ID }) {
			t.Errorf("%+v: got %+v, %v", filter, got, err)
		}
	}
	if found, details, err := s.Find(t.Context(), theirs.ID); err != nil || found.State != Approved || details.Arguments[0].Name != "title" {
		t.Errorf("got %+v, %+v, %v", found, details, err)
	}
	s.now = s.now.Add(Life)
	if _, _, err := s.Find(t.Context(), theirs.ID); !errors.Is(err, ErrNotFound) {
		t.Errorf("got %v", err)
	}
}

func TestWhatACallerCanStoreIsBoundedAndSealed(t *testing.T) {
	s := newStory(t)
	for i := range maxClosed + 5 {
		s.decide(s.ask(call(fmt.Sprint("used", i)), Waiting, true), Approved, nil)
		s.ask(call(fmt.Sprint("used", i)), Used, false)
	}
	var last Request
	for i := range MaxWaiting {
		last = s.ask(call(fmt.Sprint(i)), Waiting, true)
	}
	if _, err := s.Ask(t.Context(), call("one more"), someDetails); !errors.Is(err, ErrTooMany) {
		t.Errorf("got %v", err)
	}
	s.ask(call("0"), Waiting, false)
	details := s.stored(detailsKind)
	if len(details) != MaxWaiting+maxClosed {
		t.Errorf("%d details are stored", len(details))
	}
	if all := strings.Join(append(details, s.stored(ledgerKind)...), ""); strings.Contains(all, "private") || strings.Contains(all, "waiting") {
		t.Errorf("the store holds %.300s", all)
	}
	s.decide(last, Denied, nil)
	s.ask(call("one more"), Waiting, true)
}

func TestShownArgumentsOwnUpToWhatTheyLeaveOut(t *testing.T) {
	got := Show(schema.Args{
		"id": []byte("7"), "meta": []byte(`{"api_key":"hunter2","size":"L"}`), "password": []byte(`"hunter2"`),
		"title": []byte(`"Mail to sales@example.com \u0026 more"`),
	}, policy.Revealed)
	want := []Argument{
		{Name: "id", Value: "7"}, {Name: "meta", Value: `{"size":"L"}`, Masked: true}, {Name: "password", Masked: true},
		{Name: "title", Value: "Mail to sales@example.com & more"},
	}
	if !slices.Equal(got, want) {
		t.Errorf("got %+v", got)
	}
	got = Show(schema.Args{"data": schema.Quote(strings.Repeat("x ", maxShown)), "status": []byte(`"publish"`)}, policy.Revealed)
	if !got[0].Cut || got[0].Masked || len(got[0].Value) > maxShown+len("…") || got[1] != (Argument{Name: "status", Value: "publish"}) {
		t.Errorf("got %.100v", got)
	}
}

func closed(state State) error { return fault.BadRequest.Errorf("the request is %s already", state) }
