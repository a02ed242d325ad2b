package notify

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"reflect"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const (
	site    = "https://a.example"
	hookURL = "https://hooks.example/services/very-secret"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\ngot  %.900s\nwant %.900s", what, fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

// post is one attempt, as the collector saw it.
type post struct {
	at     time.Time
	header http.Header
	body   []byte
	status int
}

// The collector's answers that are no status.
const (
	unreachable = -1
	silent      = -2
)

// world is a store, a collector and any number of nodes, on the clock of testing/synctest.
type world struct {
	t     *testing.T
	store store.Store
	log   *observer.ObservedLogs
	zap   *zap.Logger

	mu     sync.Mutex
	answer func(body []byte, header http.Header) int
	posts  []post
	counts map[string]int
}

func run(t *testing.T, test func(t *testing.T, w *world)) {
	t.Parallel()
	synctest.Test(t, func(t *testing.T) {
		core, log := observer.New(zap.DebugLevel)
		w := &world{t: t, store: store.NewFile(filepath.Join(t.TempDir(), "store.db")), log: log, zap: zap.New(core), counts: map[string]int{}}
		w.answers(http.StatusOK)
		t.Cleanup(func() { _ = w.store.Close() })
		test(t, w)
	})
}

func (w *world) answerWith(answer func(body []byte, header http.Header) int) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.answer = answer
}

func (w *world) answers(status int) { w.answerWith(func([]byte, http.Header) int { return status }) }

func (w *world) RoundTrip(r *http.Request) (*http.Response, error) {
	body, header := must(io.ReadAll(r.Body)), http.Header{}
	w.mu.Lock()
	status := w.answer(body, header)
	w.posts = append(w.posts, post{time.Now(), r.Header, body, status})
	w.mu.Unlock()
	switch status {
	case unreachable:
		return nil, errors.New("connection refused")
	case silent:
		<-r.Context().Done()
		return nil, r.Context().Err()
	}
	return &http.Response{StatusCode: status, Header: header, Body: http.NoBody}, nil
}

type node struct {
	*Notifier
	w *world
}

func hookOf(events ...string) *Hook { return must(NewHook(hookURL, hookURL, "", events, nil)) }

func (w *world) node(hooks ...*Hook) node {
	keys := keyring.New(w.store)
	keys.SetSecrets("a secret that is long enough")
	trail := audit.New(w.store, keys)
	n := node{New(w.store, trail), w}
	w.t.Cleanup(func() { n.Close(); trail.Close() })
	n.reload(hooks...)
	return n
}

func (n node) reload(hooks ...*Hook) {
	n.Configure(Config{Hooks: hooks, Transport: n.w, Log: n.w.zap, Raise: n.Send, Count: func(event, outcome string) {
		n.w.mu.Lock()
		defer n.w.mu.Unlock()
		n.w.counts[event+" "+outcome]++
	}})
}

// after lets time pass, and gives all attempts so far.
func (w *world) after(d time.Duration) []post {
	time.Sleep(d)
	synctest.Wait()
	w.mu.Lock()
	defer w.mu.Unlock()
	return slices.Clone(w.posts)
}

func (w *world) counted(what string) int {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.counts[what]
}

func delivered[T any](posts []post) (all []payload[T]) {
	for _, p := range posts {
		if p.status/100 == 2 {
			var one payload[T]
			must(0, json.Unmarshal(p.body, &one))
			all = append(all, one)
		}
	}
	return all
}

// told gives each delivered alert's type and the value of one field.
func told(posts []post, field string) (all []string) {
	for _, one := range delivered[map[string]string](posts) {
		all = append(all, one.Type+" "+one.Data[field])
	}
	return all
}
