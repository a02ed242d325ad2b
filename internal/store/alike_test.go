package store

import (
	"context"
	"flag"
	"fmt"
	"os"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func TestMain(m *testing.M) {
	// The command line still wins. Most tests wait for Redis's timers, so many can run at once.
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "30", "rapid.nofailfile": "true", "test.parallel": "8"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func TestBothStoresBehaveAlike(t *testing.T) {
	t.Parallel()
	server, ctx := redistest.Start(t), context.Background()
	var (
		sites  = rapid.SampledFrom([]string{"", "a", "a}", "ab"})
		names  = rapid.SampledFrom([]string{"", "b", "b:", "\xff"})
		values = rapid.SampledFrom([][]byte{nil, {}, []byte("*"), []byte("=\x00")})
		seqs   = rapid.Uint64Range(0, 6)
		keys   = rapid.Custom(func(t *rapid.T) Key { return Key{sites.Draw(t, "site"), names.Draw(t, "kind"), names.Draw(t, "id")} })
		entry  = rapid.Custom(func(t *rapid.T) Entry {
			return Entry{names.Draw(t, "log"), seqs.Draw(t, "seq"), []byte(names.Draw(t, "value") + "x")}
		})
		trim   = rapid.Custom(func(t *rapid.T) Trim { return Trim{names.Draw(t, "log"), seqs.Draw(t, "through")} })
		change = rapid.Custom(func(t *rapid.T) Change {
			return Change{
				Key: keys.Draw(t, "key"), Old: values.Draw(t, "old"), Force: rapid.Bool().Draw(t, "force"), Next: values.Draw(t, "next"),
				TTL: rapid.SampledFrom([]time.Duration{0, time.Hour, -1}).Draw(t, "ttl"),
				Add: rapid.SliceOfN(entry, 0, 4).Draw(t, "add"), Trim: rapid.SliceOfN(trim, 0, 2).Draw(t, "trim"),
			}
		})
	)
	rapid.Check(t, func(rt *rapid.T) {
		server.Do("flushall")
		file, redis := newFile(t), newRedis(t, RedisOptions{URL: server.URL})
		alike := func(call func(Store) string) { equal(rt, call(redis), call(file)) }
		rt.Repeat(map[string]func(*rapid.T){
			"apply": func(t *rapid.T) {
				changes := rapid.SliceOfN(change, 1, 6).Draw(t, "changes")
				alike(func(s Store) string { return fmt.Sprint(s.Apply(ctx, changes)) })
			},
			"get": func(t *rapid.T) {
				asked := rapid.SliceOfN(keys, 0, 9).Draw(t, "keys")
				alike(func(s Store) string { return fmt.Sprint(s.GetMany(ctx, asked)) })
			},
			"scan": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				alike(func(s Store) string { return fmt.Sprint(scan(t, s, key.Site, key.Kind)) })
			},
			"read": func(t *rapid.T) {
				key := keys.Draw(t, "key")
				span := Span{seqs.Draw(t, "from"), seqs.Draw(t, "to"), rapid.Bool().Draw(t, "reverse"), rapid.IntRange(1, 3).Draw(t, "limit")}
				alike(func(s Store) string { return fmt.Sprint(s.Read(ctx, key.Site, key.Kind, span)) })
			},
			"list": func(t *rapid.T) {
				site := sites.Draw(t, "site")
				alike(func(s Store) string { return fmt.Sprint(s.Sites(ctx)) + fmt.Sprint(s.Logs(ctx, site)) })
			},
		})
	})
}
