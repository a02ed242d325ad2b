package audit

import (
	"context"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const site, otherSite = "https://a.example", "https://b.example"

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t testing.TB, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got  %.900s\nwant %.900s", fmt.Sprintf("%+v", got), fmt.Sprintf("%+v", want))
	}
}

func newFile(t testing.TB) store.Store {
	s := store.NewFile(filepath.Join(t.TempDir(), "store.db"))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

func connect(t testing.TB, server *redistest.Server) store.Store {
	s := must(store.NewRedis(store.RedisOptions{URL: server.URL}))
	t.Cleanup(func() { _ = s.Close() })
	return s
}

var stores = map[string]func(testing.TB) store.Store{
	"file":  newFile,
	"redis": func(t testing.TB) store.Store { return connect(t, redistest.Start(t, "appendonly no")) },
}

func onBothStores(t *testing.T, test func(*testing.T, store.Store)) {
	t.Parallel()
	for name, open := range stores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, open(t))
		})
	}
}

func newTrail(t testing.TB, s store.Store, secrets ...string) *Trail {
	keys := keyring.New(s)
	if secrets == nil {
		secrets = []string{"secret"}
	}
	keys.SetSecrets(secrets[0], secrets[1:]...)
	trail := New(s, keys)
	t.Cleanup(trail.Close)
	return trail
}

func call(id int) Record {
	return Record{
		Site: site, RequestID: fmt.Sprint("r", id), Event: EventCall, User: "alice", Door: "token", Connection: "c1", Client: "Claude Code",
		IP: "192.0.2.1", Tool: "get_post", Tiers: []string{"read"}, Target: "post:1", Outcome: OK, Duration: 1500 * time.Microsecond,
	}
}

// stash returns once what was written is stored, however slow the machine is.
func (t *Trail) stash() {
	for (<-t.queue.barrier(site)).err != nil {
		time.Sleep(10 * time.Millisecond)
	}
}

// maintained also does the chores that the trail would do in the background.
func (t *Trail) maintained() {
	t.stash()
	for range 2 {
		must(0, t.maintain(ctx, site))
	}
}

func (t *Trail) limit(retention time.Duration, maxRecords int) {
	t.Configure(zap.NewNop(), retention, maxRecords)
}

func (t *Trail) change(r Record) { t.Finish(must(t.Begin(ctx, r)), r) }

func (t *Trail) all(f Filter, pageSize int) (records []Record) {
	t.stash()
	for q := (Query{Site: site, Filter: f, Limit: pageSize}); ; {
		page := must(t.List(ctx, q))
		if records, q.Cursor = append(records, page.Records...), page.Older; q.Cursor == "" {
			return records
		}
	}
}

func requestIDs(records []Record) (ids []string) {
	for _, r := range records {
		ids = append(ids, r.RequestID)
	}
	return ids
}

func intact(t *testing.T, trail *Trail, records int) {
	t.Helper()
	trail.stash()
	report := must(trail.Verify(ctx, site))
	equal(t, report.Problems, []string{})
	equal(t, report.Records, records)
}

func altered(t *testing.T, trail *Trail, words string) {
	t.Helper()
	if problems := strings.Join(must(trail.Verify(ctx, site)).Problems, "\n"); !strings.Contains(problems, words) || problems == "" {
		t.Fatalf("the problems lack %q:\n%s", words, problems)
	}
}
