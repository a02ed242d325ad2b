package audit

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// abandonedAfter is the age at which Feed takes a change without an outcome for one whose node has died.
const abandonedAfter = 15 * time.Minute

// Position is how far somebody has read a site's trail with Feed. It is nil at the start.
type Position map[string]ChainPosition

// ChainPosition is the number of the last record that was read in one chain, and of the last abandoned change.
type ChainPosition struct {
	Record    uint64 `json:"record"`
	Abandoned uint64 `json:"abandoned,omitzero"`
}

// Part is what Feed found.
type Part struct {
	Records []Record
	// Next is the position after Records.
	Next Position
	// More means that the limit was reached.
	More bool
	// Pruned means that records were pruned before they were read.
	Pruned bool
}

// Marks gives for each site a value that changes when records are added to its trail, in one round trip.
func (t *Trail) Marks(ctx context.Context, sites []string) (marks []string, err error) {
	heads, err := store.LookupEach(ctx, t.store, sites, liveKey)
	for _, value := range heads {
		marks = append(marks, macOf(value))
	}
	return marks, err
}

// Feed returns up to limit of the stored records after a position, each once and the oldest first. Unlike Follow,
// it also gives imported chains, and changes that never got an outcome.
func (t *Trail) Feed(ctx context.Context, site string, from Position, limit int) (Part, error) {
	heads, err := t.readHeads(ctx, site)
	if err != nil {
		return Part{}, err
	}
	part := Part{Next: Position{}}
	for _, h := range slices.Backward(heads) {
		at, known := from[chainName(h.chain)]
		if room := limit - len(part.Records); room > 0 {
			part.Pruned = part.Pruned || known && slices.ContainsFunc(h.lanes[:], func(l lane) bool { return l.pruned.batch > at.Record })
			if at, err = t.feed(ctx, h, at, room, &part); err != nil {
				return Part{}, err
			}
		}
		if at != (ChainPosition{}) {
			part.Next[chainName(h.chain)] = at
		}
	}
	part.More = len(part.Records) >= limit
	return part, nil
}

func (t *Trail) feed(ctx context.Context, h *head, at ChainPosition, room int, part *Part) (ChainPosition, error) {
	if at.Record < h.last {
		s := search{trail: t, first: at.Record + 1, last: h.last, limit: room}
		s.filter.Since = time.Now().Add(-t.config.Load().retention)
		found, err := s.run(ctx, h)
		if err != nil {
			return at, err
		}
		part.Records, at.Record, room = append(part.Records, found...), h.last, room-len(found)
		if room == 0 {
			last, err := parsePosition(found[len(found)-1].ID)
			at.Record = last.seq
			return at, err
		}
	}
	var open []stored
	unread := slices.DeleteFunc(slices.Clone(h.open), func(seq uint64) bool { return seq <= at.Abandoned })
	if err := t.openIntents(ctx, h, unread, func(r *stored) { open = append(open, *r) }); err != nil {
		return at, err
	}
	slices.SortFunc(open, func(a, b stored) int { return cmp.Compare(a.seq, b.seq) })
	for i := range open {
		if i == room || time.Since(open[i].Time) < abandonedAfter {
			break
		}
		part.Records, at.Abandoned = append(part.Records, open[i].shown(h)), open[i].seq
	}
	return at, nil
}
