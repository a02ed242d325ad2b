package audit

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const (
	defaultPage = 50
	// MaxPage is the most records that one query returns.
	MaxPage = 5000
)

// Query asks for one page of a site's records.
type Query struct {
	Site string
	Filter
	// Cursor comes from the page before. With "", List starts at the newest record, and Follow at the oldest.
	Cursor string
	// Limit is 50 when 0, and at most MaxPage.
	Limit int
}

// Page holds records in the order in which they were stored, which is within a second of their times.
type Page struct {
	Records []Record `json:"records"`
	// Older is List's cursor for the next page, or "" after the last.
	Older string `json:"older,omitzero"`
	// Newer is Follow's cursor for what comes after this page.
	Newer string `json:"newer"`
}

// position is a record's id, and a cursor.
type position struct{ chain, seq uint64 }

func (p position) String() string { return chainName(p.chain) + "-" + strconv.FormatUint(p.seq, 10) }

func parsePosition(cursor string) (p position, err error) {
	if cursor == "" {
		return p, nil
	}
	chain, seq, _ := strings.Cut(cursor, "-")
	if p.chain, err = strconv.ParseUint(chain, 16, 64); err == nil {
		p.seq, err = strconv.ParseUint(seq, 10, 52)
	}
	if err != nil {
		return p, fault.BadRequest.Errorf("%.60q is not a cursor; pass the one that the page before gave, or none", cursor)
	}
	return p, nil
}

// heads is readHeads for a query, which must see what this node has written.
func (t *Trail) heads(ctx context.Context, site string) ([]*head, error) {
	if err := t.settle(ctx, site); err != nil {
		return nil, err
	}
	return t.readHeads(ctx, site)
}

// readHeads returns a site's chains: the live one, and then imported ones, the newest first.
func (t *Trail) readHeads(ctx context.Context, site string) ([]*head, error) {
	var heads []*head
	// Ids in hex sort by time, and before the live head's.
	err := t.store.Scan(ctx, site, store.HeadKind, func(id string, value []byte) error {
		if h := decodeHead(site, value); h != nil {
			h.live = id == store.LiveHead
			heads = append(heads, h)
		}
		return nil
	})
	slices.Reverse(heads)
	return heads, err
}

func (t *Trail) begin(ctx context.Context, q Query) (s search, from position, heads []*head, err error) {
	s = search{trail: t, limit: min(cmp.Or(max(q.Limit, 0), defaultPage), MaxPage)}
	if s.filter, err = q.clean(); err != nil {
		return s, from, nil, err
	}
	if from, err = parsePosition(q.Cursor); err != nil {
		return s, from, nil, err
	}
	// Pruning comes now and then, but a record past its age is gone at once.
	if oldest := time.Now().Add(-t.config.Load().retention); s.filter.Since.Before(oldest) {
		s.filter.Since = oldest
	}
	heads, err = t.heads(ctx, q.Site)
	return s, from, heads, err
}

// List returns records, the newest first.
func (t *Trail) List(ctx context.Context, q Query) (Page, error) {
	s, from, heads, err := t.begin(ctx, q)
	if err != nil {
		return Page{}, err
	}
	page := Page{Records: []Record{}}
	if len(heads) > 0 && heads[0].live {
		page.Newer = position{heads[0].chain, heads[0].last}.String()
	}
	if q.Cursor != "" {
		at := slices.IndexFunc(heads, func(h *head) bool { return h.chain == from.chain })
		if at < 0 {
			return page, nil
		}
		heads = heads[at:]
	}
	// One more than a page shows whether another follows.
	size := s.limit
	s.reverse = true
	for _, h := range heads {
		s.first, s.last, s.limit = 1, h.last, size+1-len(page.Records)
		if h.chain == from.chain {
			s.last = min(h.last, max(from.seq, 1)-1)
		}
		found, err := s.run(ctx, h)
		if err != nil {
			return Page{}, err
		}
		if page.Records = append(page.Records, found...); len(page.Records) > size {
			page.Records, page.Older = page.Records[:size], page.Records[size-1].ID
			break
		}
	}
	return page, nil
}

// Follow returns the records stored after the cursor, the oldest first, without waiting for any.
// A change appears once, when it has finished.
func (t *Trail) Follow(ctx context.Context, q Query) (Page, error) {
	s, from, heads, err := t.begin(ctx, q)
	if err != nil {
		return Page{}, err
	}
	if len(heads) == 0 || !heads[0].live {
		return Page{Records: []Record{}, Newer: q.Cursor}, nil
	}
	h := heads[0]
	s.first, s.last = 1, h.last
	if h.chain == from.chain {
		s.first = from.seq + 1
	}
	found, err := s.run(ctx, h)
	if len(found) == s.limit {
		return Page{Records: found, Newer: found[len(found)-1].ID}, err
	}
	return Page{Records: found, Newer: position{h.chain, h.last}.String()}, err
}
