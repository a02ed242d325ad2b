package audit

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// maxListed bounds each list of a Usage. Its counts are of everything.
const maxListed = 1000

// Usage is what the records of one connection add up to.
type Usage struct {
	// User, Client and Door are those of the newest record that names them.
	User   string `json:"user,omitzero"`
	Client string `json:"client,omitzero"`
	Door   string `json:"door,omitzero"`

	Tally `json:",embed"`
	// Addresses are in the order of their first use.
	Addresses []AddressUsage `json:"addresses"`
	// Tools counts the calls that were not refused, and Refusals the others by their reason.
	Tools    map[string]int `json:"tools"`
	Refusals map[string]int `json:"refusals"`

	// Read is all that reads returned, and Revealed the part of it that had its personal data unmasked.
	Read          Targets `json:"read"`
	ReadCount     int     `json:"read_count"`
	Revealed      Targets `json:"revealed"`
	RevealedCount int     `json:"revealed_count"`
	// Reveals counts the calls that unmasked personal data. Those of plugins' tools name no things.
	Reveals int `json:"reveals"`
	// Changed is all that was changed, or may have been. Changes are the newest of the calls that did it, the newest first.
	Changed     Targets  `json:"changed"`
	Changes     []Record `json:"changes"`
	ChangeCount int      `json:"change_count"`
}

// Tally counts events, so a summed record adds its Count.
type Tally struct {
	First   time.Time `json:"first_use,omitzero"`
	Last    time.Time `json:"last_use,omitzero"`
	Calls   int       `json:"calls"`
	Refused int       `json:"refused"`
}

// AddressUsage is a connection's use from one address. "other" stands for all past the newest thousand.
type AddressUsage struct {
	IP    string `json:"ip"`
	Tally `json:",embed"`
}

func (t *Tally) add(r *Record) {
	if t.First.IsZero() || r.Time.Before(t.First) {
		t.First = r.Time
	}
	if r.Time.After(t.Last) {
		t.Last = r.Time
	}
	one := tallyOf(r)
	t.Calls, t.Refused = t.Calls+int(one.calls), t.Refused+int(one.refusals)
}

type usageSum struct {
	Usage
	addresses               map[string]*AddressUsage
	read, revealed, changed TargetSet
}

// Usage sums up the records of a site that the filter matches.
func (t *Trail) Usage(ctx context.Context, site string, f Filter) (Usage, error) {
	sum := usageSum{Usage: Usage{Tools: map[string]int{}, Refusals: map[string]int{}}, addresses: map[string]*AddressUsage{}}
	for q := (Query{Site: site, Filter: f, Limit: MaxPage}); ; {
		page, err := t.List(ctx, q)
		if err != nil {
			return Usage{}, err
		}
		for i := range page.Records {
			sum.add(&page.Records[i])
		}
		if q.Cursor = page.Older; q.Cursor == "" {
			return sum.finish(), nil
		}
	}
}

func (s *usageSum) add(r *Record) {
	if r.Event == EventAdmin && r.Target == "connection:"+r.Connection {
		return // Making or rotating a connection is no use of it.
	}
	s.User, s.Client, s.Door = cmp.Or(s.User, r.User), cmp.Or(s.Client, r.Client), cmp.Or(s.Door, r.Door)
	s.Tally.add(r)
	ip := cmp.Or(r.IP, "unknown")
	if s.addresses[ip] == nil && len(s.addresses) >= maxListed {
		ip = "other"
	}
	if s.addresses[ip] == nil {
		s.addresses[ip] = &AddressUsage{IP: ip}
	}
	s.addresses[ip].add(r)

	if r.Outcome == Refused {
		s.Refusals[r.Reason] += r.events()
		return
	}
	// A name that a client made up has no tiers.
	if r.Event == EventCall && len(r.Tiers) > 0 {
		s.Tools[r.Tool] += r.events()
	}
	returned := r.Returned
	if r.changes(strings.Join(r.Tiers, " ")) {
		if s.ChangeCount++; len(s.Changes) < maxListed {
			s.Changes = append(s.Changes, *r)
		}
		if r.Target != "" {
			s.changed.AddAll(OneTarget(r.Target))
		}
	} else if returned == "" && r.Event == EventCall && r.Outcome == OK && r.Target != "" && !strings.HasPrefix(r.Tool, "list_") {
		returned = OneTarget(r.Target) // A record of the first release names only the one thing that was read.
	}
	if s.read.AddAll(returned); r.Outcome == OK && strings.HasPrefix(r.Detail, "revealed") {
		s.Reveals++
		s.revealed.AddAll(returned)
	}
}

func (s *usageSum) finish() Usage {
	for _, address := range slices.SortedFunc(maps.Values(s.addresses), func(a, b *AddressUsage) int { return cmp.Or(a.First.Compare(b.First), cmp.Compare(a.IP, b.IP)) }) {
		s.Addresses = append(s.Addresses, *address)
	}
	s.Read, s.ReadCount, s.Revealed, s.RevealedCount = s.read.Targets(), s.read.Len(), s.revealed.Targets(), s.revealed.Len()
	s.Changed = s.changed.Targets()
	return s.Usage
}

// changes reports whether the call left an undo copy, or succeeded with a tier that changes something, or may have.
func (r *Record) changes(tiers string) bool {
	changing := func(tier string) bool { return tier != "read" && tier != "pii" }
	return r.Change != "" ||
		r.Event == EventCall && (r.Outcome == OK || r.Reason == string(fault.OutcomeUnknown)) && slices.ContainsFunc(strings.Fields(tiers), changing)
}
