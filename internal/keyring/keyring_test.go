package keyring

import (
	"bytes"
	"context"
	"errors"
	"path/filepath"
	"reflect"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func equal[T any](t *testing.T, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("got %+v, want %+v", got, want)
	}
}

func is(t *testing.T, err, want error) {
	t.Helper()
	if !errors.Is(err, want) {
		t.Fatalf("got error %v, want %v", err, want)
	}
}

func newStore(t *testing.T) store.Store {
	t.Parallel()
	s := store.NewFile(filepath.Join(t.TempDir(), "store.db"))
	t.Cleanup(func() { is(t, s.Close(), nil) })
	return s
}

func node(s store.Store, secret string) *Ring {
	r := New(s)
	r.SetSecrets(secret)
	return r
}

func sealed(r *Ring, text string) string { return must(SealText(ctx, r, "test", text)) }

func opened(r *Ring, text string) string { return must(OpenText[string](ctx, r, "test", text)) }

func TestOnlyTheSealedValueOpens(t *testing.T) {
	r := node(newStore(t), "secret")
	text := sealed(r, "password")
	equal(t, opened(r, text), "password")
	equal(t, sealed(r, "password") == text, false)
	_, err := OpenText[string](ctx, r, "other", text)
	is(t, err, ErrInvalid)
	forgeries := []string{"", "!", text[:20], text + "A", text[:9] + "\n" + text[9:]}
	for i := range text {
		forgeries = append(forgeries, text[:i]+string(text[i]^1)+text[i+1:])
	}
	for _, forged := range forgeries {
		_, err := OpenText[string](ctx, r, "test", forged)
		is(t, err, ErrInvalid)
	}

	id, key, err := r.Key(ctx, "jwt")
	equal(t, must(r.KeyByID(ctx, must(id, err), "jwt")), key)
	equal(t, bytes.Equal(must(r.KeyByID(ctx, id, "audit")), key), false)
}

func TestRotationNodeByNode(t *testing.T) {
	s := newStore(t)
	first, second := node(s, "old"), node(s, "old\n")
	before := sealed(first, "before")

	first.SetSecrets("new", "old")
	during := sealed(first, "during")
	equal(t, during[:10] == before[:10], false)
	equal(t, opened(second, during), "during")
	// The node that is behind neither makes a key nor takes the new secret's wraps away.
	is(t, second.Sync(ctx), nil)
	equal(t, sealed(second, "")[:10], before[:10])
	equal(t, opened(node(s, "old"), during), "during")

	second.SetSecrets("new", "old")
	is(t, second.Sync(ctx), nil)
	last := node(s, "new")
	equal(t, opened(last, before)+opened(last, during), "beforeduring")
	equal(t, len(must(store.List[storedKey](ctx, s, "", kind))), 2)
	is(t, node(s, "old").Ready(ctx), ErrWrongSecret)
}

func TestWrongSecretChangesNothing(t *testing.T) {
	s := newStore(t)
	r := node(s, "right")
	text, keys := sealed(r, "x"), must(store.List[storedKey](ctx, s, "", kind))
	r.SetSecrets("wrong")
	_, err := OpenText[string](ctx, r, "test", text)
	is(t, err, ErrWrongSecret)
	is(t, r.Sync(ctx), ErrWrongSecret)
	key := store.Key{Kind: kind, ID: keys[0].ID}
	is(t, r.Fits(key, must(s.Get(ctx, key))), ErrWrongSecret)
	equal(t, must(store.List[storedKey](ctx, s, "", kind)), keys)

	r.SetSecrets("right")
	is(t, r.Fits(key, must(s.Get(ctx, key))), nil)
	equal(t, opened(r, text), "x")
}

func TestNodesThatStartAtOnceAgree(t *testing.T) {
	s := newStore(t)
	errs := make([]error, 8)
	var all sync.WaitGroup
	for i := range errs {
		all.Go(func() { errs[i] = node(s, []string{"one", "another"}[i%2]).Ready(ctx) })
	}
	all.Wait()
	equal(t, len(must(store.List[storedKey](ctx, s, "", kind))), 1)
	for i := range len(errs) - 1 {
		equal(t, errors.Is(errs[i], ErrWrongSecret), errs[i+1] == nil)
	}
}

func TestKeysSurviveTheStoresFaults(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	s := must(store.NewRedis(store.RedisOptions{URL: server.URL}))
	defer s.Close()
	r := node(s, "secret")
	text := sealed(r, "x")

	server.Freeze()
	equal(t, opened(r, text), "x")
	_, err := r.KeyByID(ctx, "AAAAAAAA", "jwt")
	is(t, err, store.ErrUnavailable)
	server.Thaw()

	server.Do("flushall")
	is(t, r.Sync(ctx), nil)
	equal(t, opened(node(s, "secret"), text), "x")
}

type countedStore struct {
	store.Store
	scans atomic.Int64
}

func (s *countedStore) Scan(ctx context.Context, site, kind string, each func(string, []byte) error) error {
	s.scans.Add(1)
	return s.Store.Scan(ctx, site, kind, each)
}

func TestUnknownKeysShareALook(t *testing.T) {
	s := &countedStore{Store: newStore(t)}
	r := node(s, "secret")
	is(t, r.Ready(ctx), nil)
	var all sync.WaitGroup
	for range 1000 {
		all.Go(func() {
			if _, err := r.KeyByID(ctx, "AAAAAAAA", "jwt"); !errors.Is(err, ErrInvalid) {
				t.Error(err)
			}
		})
	}
	all.Wait()
	equal(t, s.scans.Load() < 100, true)
}
