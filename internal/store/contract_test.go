package store

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"reflect"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

const siteA, siteB = "https://a.example", "https://b.example/blog"

func newFile(t testing.TB) *File {
	f := NewFile(filepath.Join(t.TempDir(), "new", "folder", "store.db"))
	t.Cleanup(func() { ok(t, f.Close()) })
	return f
}

func newRedis(t testing.TB, options RedisOptions) *Redis {
	t.Helper()
	r, err := NewRedis(options)
	ok(t, err)
	t.Cleanup(func() { ok(t, r.Close()) })
	return r
}

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

func ok(t failer, err error) {
	t.Helper()
	if err != nil {
		t.Fatalf("%v", err)
	}
}

func equal[T any](t failer, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %#v, want %#v", got, want)
	}
}

func fails(t failer, err, target error, words ...string) {
	t.Helper()
	if err == nil || target != nil && !errors.Is(err, target) {
		t.Fatalf("got error %v, want %v %q", err, target, words)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			t.Fatalf("the error %q lacks %q", err, word)
		}
	}
}

func eventually(t failer, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain for %s", what)
		}
	}
}

func value(t failer, s Store, key Key) string {
	t.Helper()
	data, err := s.Get(context.Background(), key)
	if errors.Is(err, ErrNotFound) {
		return "absent"
	}
	ok(t, err)
	return string(data)
}

func scan(t failer, s Store, site, kind string) (pairs []string) {
	t.Helper()
	ok(t, s.Scan(context.Background(), site, kind, func(id string, value []byte) error {
		pairs = append(pairs, id+"="+string(value))
		return nil
	}))
	return pairs
}

func TestContract(t *testing.T) {
	t.Parallel()
	t.Run("file", func(t *testing.T) {
		t.Parallel()
		runContract(t, func(t *testing.T) Store { return newFile(t) })
	})
	for name, start := range map[string]func(*testing.T) RedisOptions{
		"redis": func(t *testing.T) RedisOptions { return RedisOptions{URL: redistest.Start(t).URL + "/3"} },
		"tls": func(t *testing.T) RedisOptions {
			server := redistest.StartTLS(t)
			return RedisOptions{URL: server.URL, RootCAs: server.CA}
		},
		"acl": func(t *testing.T) RedisOptions {
			return RedisOptions{URL: redistest.StartACL(t).URL, Prefix: redistest.ACLPrefix}
		},
		"sentinel": func(t *testing.T) RedisOptions {
			return RedisOptions{Master: redistest.MasterName, Sentinels: redistest.StartSentinel(t).Addrs()}
		},
		"cluster": func(t *testing.T) RedisOptions {
			return RedisOptions{Cluster: redistest.StartCluster(t).Addrs(), Username: redistest.ACLUser, Password: redistest.ACLPassword, Prefix: redistest.ACLPrefix}
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			options := start(t)
			// Each part has a prefix of its own, which must hide the others even where it looks like a pattern.
			runContract(t, func(t *testing.T) Store {
				own := options
				own.Prefix += "*[" + t.Name() + "]:"
				return newRedis(t, own)
			})
		})
	}
}

func runContract(t *testing.T, open func(*testing.T) Store) {
	for name, test := range map[string]func(*testing.T, Store){
		"values": testValues, "swap": testSwap, "expiry": testExpiry, "awkward keys": testAwkwardKeys,
		"scan": testScan, "update": testUpdate, "lock": testLock, "logs": testLogs, "closed": testClosed, "move": testMove,
	} {
		t.Run(name, func(t *testing.T) { test(t, open(t)) })
	}
}

func testValues(t *testing.T, s Store) {
	ctx, key := t.Context(), Key{siteA, "token", "1"}
	equal(t, value(t, s, key), "absent")
	ok(t, s.Put(ctx, key, []byte("one"), 0))
	equal(t, value(t, s, key), "one")
	equal(t, value(t, s, Key{siteB, "token", "1"}), "absent")
	ok(t, s.Put(ctx, key, nil, 0))
	equal(t, value(t, s, key), "")
	ok(t, s.Delete(ctx, key))
	ok(t, s.Delete(ctx, key))
	equal(t, value(t, s, key), "absent")
	fails(t, s.Put(ctx, Key{siteA, "token", strings.Repeat("x", maxKeyBytes)}, nil, 0), nil, "at most 8192")

	ok(t, s.Put(ctx, key, []byte("{"), 0))
	_, err := Load[map[string]int](ctx, s, key)
	fails(t, err, ErrUnavailable, "damaged", `token "1"`)
}

func testSwap(t *testing.T, s Store) {
	key, empty := Key{siteA, "code", "1"}, []byte{}
	for i, step := range []struct {
		old, next []byte
		swapped   bool
		holds     string
	}{
		{empty, []byte("x"), false, "absent"},
		{nil, empty, true, ""},
		{nil, []byte("x"), false, ""},
		{empty, []byte("*"), true, "*"},
		{[]byte("y"), nil, false, "*"},
		{[]byte("*"), nil, true, "absent"},
		{[]byte("*"), []byte("x"), false, "absent"},
		{nil, nil, true, "absent"},
	} {
		swapped, err := s.Swap(t.Context(), key, step.old, step.next, 0)
		ok(t, err)
		equal(t, fmt.Sprint(i, swapped, value(t, s, key)), fmt.Sprint(i, step.swapped, step.holds))
	}
}

func testExpiry(t *testing.T, s Store) {
	ctx := t.Context()
	ok(t, s.Put(ctx, Key{siteA, "job", "made permanent"}, []byte("1"), 20*time.Millisecond))
	ok(t, s.Put(ctx, Key{siteA, "job", "made permanent"}, []byte("2"), 0))
	ok(t, s.Put(ctx, Key{siteA, "job", "hour"}, []byte("3"), time.Hour))
	ok(t, s.Put(ctx, Key{siteA, "job", "past"}, []byte("4"), 0))
	ok(t, s.Put(ctx, Key{siteA, "job", "past"}, []byte("4"), -time.Second))
	ok(t, s.Put(ctx, Key{siteA, "job", "instant"}, []byte("5"), time.Nanosecond))
	ok(t, s.Put(ctx, Key{siteB, "job", "short"}, []byte("6"), 20*time.Millisecond))
	ok(t, s.Put(ctx, Key{"", "key", "1"}, []byte("7"), 0))
	time.Sleep(30 * time.Millisecond)

	equal(t, value(t, s, Key{siteB, "job", "short"}), "absent")
	equal(t, scan(t, s, siteA, "job"), []string{"hour=3", "made permanent=2"})
	sites, err := s.Sites(ctx)
	ok(t, err)
	equal(t, sites, []string{siteA})
	swapped, err := s.Swap(ctx, Key{siteB, "job", "short"}, nil, []byte("again"), 0)
	ok(t, err)
	equal(t, swapped, true)
}

func testAwkwardKeys(t *testing.T, s Store) {
	keys := []Key{
		{"a", "b", "c"}, {"a", "b:c", ""}, {"a", "", "b:c"}, {"a", "b%3Ac", ""}, {"ab", "", "c"}, {"a}:value:b", "c", ""},
		{"a}", "b", "c"}, {"a%7D", "b", "c"}, {"{}", "{x}", "{y}"}, {"*", "?", "["}, {"\x00\xff", "\xff", "\xff\xff"}, {"a", "b", "c}:ids:d"},
	}
	for i, key := range keys {
		ok(t, s.Put(t.Context(), key, fmt.Append(nil, i), 0))
	}
	for i, key := range keys {
		equal(t, value(t, s, key), fmt.Sprint(i))
	}
	equal(t, scan(t, s, "a", "b"), []string{"c=0", "c}:ids:d=11"})
	sites, err := s.Sites(t.Context())
	ok(t, err)
	equal(t, sites, []string{"\x00\xff", "*", "a", "a%7D", "ab", "a}", "a}:value:b", "{}"})
}

func testScan(t *testing.T, s Store) {
	var changes []Change
	for i := range 1200 {
		size := 10
		if i%400 == 0 {
			size = pageBytes
		}
		changes = append(changes, Change{Key: Key{siteA, "post", fmt.Sprintf("%04d", i)}, Next: make([]byte, size)})
	}
	ok(t, errors.Join(s.Apply(t.Context(), changes)...))
	seen := 0
	ok(t, s.Scan(t.Context(), siteA, "post", func(id string, value []byte) error {
		equal(t, fmt.Sprint(id, len(value)), fmt.Sprint(changes[seen].Key.ID, len(changes[seen].Next)))
		if seen++; seen%300 == 1 {
			return s.Delete(t.Context(), Key{siteA, "post", id})
		}
		return nil
	}))
	equal(t, seen, 1200)
	stop := errors.New("stop")
	fails(t, s.Scan(t.Context(), siteA, "post", func(string, []byte) error { return stop }), stop)
}

func testUpdate(t *testing.T, s Store) {
	key := Key{siteA, "count", ""}
	var all sync.WaitGroup
	for range 20 {
		all.Go(func() {
			if _, err := Update(t.Context(), s, key, func(n *int, _ bool) (time.Duration, error) { *n++; return 0, nil }); err != nil {
				t.Error(err)
			}
		})
	}
	all.Wait()
	stop := errors.New("stop")
	_, err := Update(t.Context(), s, key, func(n *int, found bool) (time.Duration, error) { equal(t, found, true); *n = 0; return 0, stop })
	fails(t, err, stop)
	counts, err := List[int](t.Context(), s, siteA, "count")
	ok(t, err)
	equal(t, counts, []int{20})
}

func testLock(t *testing.T, s Store) {
	key := Key{siteA, "post", "1"}
	unlock, err := s.Lock(t.Context(), key)
	ok(t, err)
	other, err := s.Lock(t.Context(), Key{siteB, "post", "1"})
	ok(t, err)
	other()
	short, cancel := context.WithTimeout(t.Context(), 30*time.Millisecond)
	defer cancel()
	_, err = s.Lock(short, key)
	fails(t, err, context.DeadlineExceeded)

	unlock()
	next, err := s.Lock(t.Context(), key)
	ok(t, err)
	defer next()
	unlock()
	_, err = s.Lock(short, key)
	fails(t, err, context.DeadlineExceeded)
}

func read(t failer, s Store, site string, span Span) (text string) {
	t.Helper()
	ok(t, Walk(context.Background(), s, site, "x", span, func(entry Entry) (bool, error) {
		text += fmt.Sprintf("%d%s ", entry.Seq, entry.Value)
		return true, nil
	}))
	return text
}

func testLogs(t *testing.T, s Store) {
	ctx, head, same := t.Context(), Key{siteA, "head", ""}, []byte("a")
	all := Span{To: MaxSeq, Limit: 2}
	errs := s.Apply(ctx, []Change{
		{Key: head, Next: []byte("1"), Add: []Entry{{"x", 0, same}, {"x", 2, same}, {"x", 5, same}, {"x", MaxSeq, same}, {"y", 1, same}}},
		{Key: head, Next: []byte("2"), Add: []Entry{{"x", 9, same}}},
		{Key: head, Old: []byte("1"), Next: []byte("3"), Add: []Entry{{"x", 5, []byte("b")}}},
	})
	equal(t, errs, []error{nil, ErrConflict, nil})
	equal(t, read(t, s, siteA, all), "0a 2a 5b 9007199254740991a ")
	equal(t, read(t, s, siteA, Span{To: 5, Reverse: true, Limit: 1}), "5b 2a 0a ")
	equal(t, read(t, s, siteA, Span{From: 1, To: 4, Reverse: true, Limit: 9}), "2a ")
	equal(t, read(t, s, siteB, all), "")

	ok(t, s.Apply(ctx, []Change{{Key: head, Force: true, Trim: []Trim{{"x", 2}, {"y", 1}}}})[0])
	equal(t, read(t, s, siteA, all), "5b 9007199254740991a ")
	logs, err := s.Logs(ctx, siteA)
	ok(t, err)
	equal(t, logs, []string{"x"})
}

func testClosed(t *testing.T, s Store) {
	ok(t, s.Put(t.Context(), Key{}, nil, 0))
	ok(t, s.Close())
	fails(t, s.Put(t.Context(), Key{}, nil, 0), ErrUnavailable, "closed")
	_, err := s.Get(t.Context(), Key{})
	fails(t, err, ErrUnavailable, "closed")
}
