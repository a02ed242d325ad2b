package store

import (
	"fmt"
	"testing"
	"time"
)

// testMove has more of each than one write takes, and a value that changes under the move.
func testMove(t *testing.T, s Store) {
	const from, to, neighbour, count = "https://a", "https://b", "https://a/shop", movedAtOnce + 1
	ctx, head := t.Context(), []byte("chain id and its last number")
	log := LaneLogs(chainOf(head), Lanes[0])[0]
	changes := []Change{{Key: Key{from, HeadKind, LiveHead}, Next: head}, {Key: Key{neighbour, "k", "0"}, Next: []byte("own")}}
	for i := range count {
		changes[0].Add = append(changes[0].Add, Entry{log, uint64(i + 1), []byte("record")})
		changes = append(changes, Change{Key: Key{from, "k", fmt.Sprint(i)}, Next: []byte("old"), TTL: time.Hour})
	}
	for _, err := range s.Apply(ctx, append(changes, Change{Key: Key{from, "k", "stays"}, Next: []byte("here")})) {
		ok(t, err)
	}
	ok(t, Move(ctx, s, from, to, func(key Key, held []byte) bool {
		if key.ID == "7" && string(held) == "old" {
			ok(t, s.Put(ctx, key, []byte("new"), time.Hour))
		}
		return key.ID == "stays"
	}))
	equal(t, len(scan(t, s, from, "k")), 1)
	equal(t, len(scan(t, s, to, "k")), count)
	equal(t, value(t, s, Key{to, "k", "7"}), "new")
	equal(t, value(t, s, Key{to, HeadKind, chainOf(head)}), string(head))
	ok(t, s.items(ctx, to, "k", func(it item) error {
		equal(t, it.ttl > 0 && it.ttl <= time.Hour, true)
		return nil
	}))
	entries, err := s.Read(ctx, to, log, Span{To: MaxSeq, Limit: 2 * count})
	ok(t, err)
	equal(t, len(entries), count)

	for _, site := range []string{from, to} {
		ok(t, Erase(ctx, s, site, func(Key, []byte) bool { return false }))
		logs, err := s.Logs(ctx, site)
		ok(t, err)
		equal(t, len(logs), 0)
		equal(t, usageOf(t, s, site), Usage{})
	}
	sites, err := s.Sites(ctx)
	ok(t, err)
	equal(t, sites, []string{neighbour})
}
