package store

import (
	"bytes"
	"compress/gzip"
	"context"
	"errors"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func acceptAll(Key, []byte) error { return nil }

func exported(t *testing.T, s Store) *bytes.Buffer {
	t.Helper()
	var file bytes.Buffer
	ok(t, Export(t.Context(), s, &file))
	return &file
}

func packed(text string) []byte {
	var file bytes.Buffer
	w := gzip.NewWriter(&file)
	_, _ = w.Write([]byte(text))
	_ = w.Close()
	return file.Bytes()
}

func TestExportGoesThroughBothStores(t *testing.T) {
	t.Parallel()
	ctx := t.Context()
	stores := []Store{newFile(t), newRedis(t, RedisOptions{Cluster: redistest.StartCluster(t).Addrs()}), newFile(t)}
	odd := Key{siteB, "\xff", "\x00\n"}
	ok(t, stores[0].Put(ctx, Key{"", "key", "1"}, nil, 0))
	ok(t, stores[0].Put(ctx, Key{siteA, "code", "1"}, []byte("x"), time.Hour))
	ok(t, stores[0].Put(ctx, odd, []byte("\xfe"), 0))
	for i, target := range stores[1:] {
		result, err := Import(ctx, target, exported(t, stores[i]), acceptAll)
		ok(t, err)
		equal(t, result, Imported{Sites: []string{siteA, siteB}, Added: 3})
		equal(t, value(t, target, odd)+value(t, target, Key{"", "key", "1"}), "\xfe")
		ok(t, target.items(ctx, siteA, "code", func(it item) error {
			equal(t, it.ttl > 50*time.Minute && it.ttl < time.Hour+10*time.Second, true)
			return nil
		}))
	}
}

func TestImportReplacesNothing(t *testing.T) {
	t.Parallel()
	ctx, source, target := t.Context(), newFile(t), newFile(t)
	for _, id := range []string{"new", "same", "differs"} {
		ok(t, source.Put(ctx, Key{siteA, "token", id}, []byte("exported"), 0))
	}
	for id, held := range map[string]string{"own": "own", "same": "exported", "differs": "own"} {
		ok(t, target.Put(ctx, Key{siteA, "token", id}, []byte(held), 0))
	}
	result, err := Import(ctx, target, exported(t, source), acceptAll)
	ok(t, err)
	equal(t, result, Imported{Sites: []string{siteA}, Added: 1, Kept: 1})
	equal(t, scan(t, target, siteA, "token"), []string{"differs=own", "new=exported", "own=own", "same=exported"})

	result, err = Import(ctx, target, bytes.NewReader(packed(`{"export":"caddy-wpmcp","format":1} {"id":"eA==","expires":"2020-01-01T00:00:00Z"}`)), acceptAll)
	ok(t, err)
	equal(t, result, Imported{Expired: 1})
}

// lateLog starts a log just after the logs have been listed, and counts such listings.
type lateLog struct {
	*File
	listings int
}

func (l *lateLog) groups(ctx context.Context, logs bool) ([]group, error) {
	groups, err := l.File.groups(ctx, logs)
	if logs {
		l.listings++
		late := Entry{"0000000000000001 calls", 1, []byte("late")}
		err = errors.Join(err, l.Apply(ctx, []Change{{Key: Key{Site: siteA}, Force: true, Add: []Entry{late}}})[0])
	}
	return groups, err
}

func (l *lateLog) Logs(ctx context.Context, site string) ([]string, error) {
	return (&derived{s: l}).Logs(ctx, site)
}

func TestExportListsLogsOnceAndMissesNone(t *testing.T) {
	t.Parallel()
	source, target := &lateLog{File: newFile(t)}, newFile(t)
	for _, site := range []string{siteA, siteB} {
		ok(t, source.Put(t.Context(), Key{site, HeadKind, LiveHead}, []byte("\x00\x00\x00\x00\x00\x00\x00\x01"), 0))
	}
	_, err := Import(t.Context(), target, exported(t, source), acceptAll)
	ok(t, err)
	equal(t, source.listings, 1)
	logs, err := target.Logs(t.Context(), siteA)
	ok(t, err)
	equal(t, logs, []string{"0000000000000001 calls"})
}

func TestBadExportChangesNothing(t *testing.T) {
	t.Parallel()
	source, target := newFile(t), newFile(t)
	ok(t, source.Put(t.Context(), Key{siteA, "token", "1"}, []byte("x"), 0))
	whole := exported(t, source).Bytes()
	refused := func(file []byte, accept func(Key, []byte) error, words string) {
		t.Helper()
		_, err := Import(t.Context(), target, bytes.NewReader(file), accept)
		fails(t, err, ErrBadExport, words)
	}
	const gzipHeader = 10
	for size := gzipHeader; size < len(whole); size++ {
		refused(whole[:size], acceptAll, "cut short")
	}
	flipped := bytes.Clone(whole)
	flipped[len(flipped)-6]++
	refused(flipped, acceptAll, "damaged")
	for _, foreign := range [][]byte{nil, []byte("SQLite format 3"), append([]byte("\ufeff"), whole...), packed("-- MySQL dump"), packed(`{"a":1}`), packed("")} {
		refused(foreign, acceptAll, "not an export")
	}
	refused(packed(`{"export":"caddy-wpmcp","format":2}`), acceptAll, "has format 2")
	refused(whole, func(Key, []byte) error { return errors.New("another secret") }, "another secret")
	equal(t, scan(t, target, siteA, "token"), nil)
}

func FuzzImport(f *testing.F) {
	f.Add(`{"site":"YQ==","kind":"dHJhaWw=","value":"AAAA"} {"site":"YQ==","log":"x","seq":3} {"id":"eA=="}`)
	target := newFile(f)
	f.Fuzz(func(t *testing.T, lines string) {
		if _, err := Import(t.Context(), target, bytes.NewReader(packed(`{"export":"caddy-wpmcp","format":1}`+lines)), acceptAll); err != nil {
			fails(t, err, ErrBadExport)
		}
	})
}
