package site

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const holdersKind = "member"

// holder is one user who has had an id. WordPress itself never changes the date of a registration.
type holder struct {
	Registered string    `json:"registered"`
	Came       time.Time `json:"came"`
}

// holders are the users who have come to a site under one id, in order. One who is restored from a backup comes again.
type holders []holder

func holdersKey(site string, id int) store.Key {
	return store.Key{Site: site, Kind: holdersKind, ID: strconv.Itoa(id)}
}

func (all holders) latest() (last holder) {
	if len(all) > 0 {
		last = all[len(all)-1]
	}
	return last
}

// came is when the user first came, or zero.
func (all holders) came(registered string) time.Time {
	if at := slices.IndexFunc(all, func(h holder) bool { return h.Registered == registered }); at >= 0 {
		return all[at].Came
	}
	return time.Time{}
}

func (all holders) has(registered string) bool { return !all.came(registered).IsZero() }

// tenure gives the times during which the id was this user's. That of the first to come goes back to their registration.
func (all holders) tenure(registered string) (periods []wordpress.Period) {
	for i, h := range all {
		if h.Registered != registered {
			continue
		}
		period := wordpress.Period{From: h.Came}
		if date := registration(registered); i == 0 && date.Before(h.Came) {
			period.From = date
		}
		if i+1 < len(all) {
			period.Until = all[i+1].Came
		}
		periods = append(periods, period)
	}
	return periods
}

// registration is the time by which a user existed: WordPress drops the fraction of a second. For one who was imported
// without a date, it is long ago.
func registration(registered string) time.Time {
	date, _ := time.Parse(time.RFC3339, registered)
	return date.Add(time.Second)
}

func (n *Node) holdersByID(ctx context.Context, site string) (map[int]holders, error) {
	byID := map[int]holders{}
	return byID, n.Store.Scan(ctx, site, holdersKind, func(id string, value []byte) error {
		var found holders
		if number, err := strconv.Atoi(id); err == nil && json.Unmarshal(value, &found) == nil {
			byID[number] = found
		}
		return nil
	})
}

// enrol makes the user the holder of their id, and returns all who have held it. If the store refuses, the next check tries again.
func (s *Site) enrol(ctx context.Context, id int, known holders, arrival holder) holders {
	if len(known) > 0 && known.latest().Registered == arrival.Registered {
		return known
	}
	stored, err := store.Update(store.Unlimited(ctx), s.Store, holdersKey(s.URL, id), func(all *holders, _ bool) (time.Duration, error) {
		if len(*all) == 0 || all.latest().Registered != arrival.Registered {
			*all = append(*all, arrival)
		}
		return 0, nil
	})
	if err != nil {
		return append(known, arrival)
	}
	return stored
}

// redate notes that a user's date of registration was rewritten, as by an import.
func (s *Site) redate(ctx context.Context, id int, was, is string) (holders, error) {
	return store.Update(store.Unlimited(ctx), s.Store, holdersKey(s.URL, id), func(all *holders, _ bool) (time.Duration, error) {
		for i := range *all {
			if h := &(*all)[i]; h.Registered == was {
				h.Registered = is
			}
		}
		return 0, nil
	})
}

// inferHolders enrols the users of the connections of a site that has no record of its installation. It returns the time
// of the oldest thing that a user has left there, or zero.
func (s *Site) inferHolders(ctx context.Context) (oldest time.Time, err error) {
	note := func(at time.Time) {
		if oldest.IsZero() || at.Before(oldest) {
			oldest = at
		}
	}
	connections, err := (&tokens.Manager{Site: s.URL, Store: s.Store}).All(ctx)
	if err != nil {
		return oldest, err
	}
	byID := map[int]holders{}
	for i := range connections {
		c := &connections[i]
		note(c.Created)
		byID[c.UserID] = s.enrol(ctx, c.UserID, byID[c.UserID], holder{c.Registered(), c.Created})
	}
	entries, err := new(s.History()).Entries(ctx)
	if len(entries) > 0 {
		note(entries[len(entries)-1].Time)
	}
	first, trailErr := s.Trail.FirstCall(ctx, s.URL)
	if !first.IsZero() {
		note(first)
	}
	return oldest, cmp.Or(err, trailErr)
}
