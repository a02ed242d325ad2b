package audit

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

const (
	sumEvery = 5 * time.Second
	// The next bounds hold for each sumEvery. Past maxSingles, a site's unauthenticated refusals are
	// summed. Past maxSiteSums or maxSums, new sums leave out what a caller can vary freely.
	maxSingles  = 500
	maxSiteSums = 64
	maxSums     = 10_000
)

type sums struct {
	mu     sync.Mutex
	bySite map[string]*siteSums
	total  int
}

type siteSums struct {
	records map[sumKey]*Record
	singles int
	lost    int
}

type sumKey struct{ event, user, door, connection, ip, tool, outcome, reason string }

func (s *sums) site(site string) *siteSums {
	held := s.bySite[site]
	if held == nil {
		held = &siteSums{records: map[sumKey]*Record{}}
		s.bySite[site] = held
	}
	return held
}

// spare reports whether one more unauthenticated refusal may have a record of its own.
func (s *sums) spare(site string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.site(site)
	held.singles++
	return held.singles <= maxSingles
}

func (s *sums) lose(site string, count int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.site(site).lost += count
}

func (s *sums) add(r *Record) {
	key := sumKey{r.Event, cut(r.User), r.Door, r.Connection, r.IP, cut(r.Tool), r.Outcome, r.Reason}
	s.mu.Lock()
	defer s.mu.Unlock()
	held := s.site(r.Site)
	sum := held.records[key]
	if sum == nil && (len(held.records) >= maxSiteSums || s.total >= maxSums) {
		key.ip, key.tool = "", ""
		if r.unauthenticated() {
			key.user, key.connection = "", ""
		}
		sum = held.records[key]
	}
	if sum != nil {
		sum.Count += r.events()
		return
	}
	// The first of its kind lends the sum its time and its request id.
	sum = &Record{
		Time: r.Time, Site: r.Site, RequestID: r.RequestID, Event: key.event, User: strings.Clone(key.user), Door: key.door,
		Connection: key.connection, Client: strings.Clone(cut(r.Client)), IP: key.ip, Tool: strings.Clone(key.tool),
		Outcome: key.outcome, Reason: key.reason, Count: r.events(),
	}
	sum.tidy()
	key.user, key.tool = sum.User, sum.Tool
	held.records[key] = sum
	s.total++
}

// take removes and returns the sums of the chosen sites, oldest first.
func (s *sums) take(chosen func(site string) bool) (records []*Record) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for site, held := range s.bySite {
		if !chosen(site) {
			continue
		}
		records = slices.AppendSeq(records, maps.Values(held.records))
		if held.lost > 0 {
			records = append(records, &Record{Time: time.Now(), Site: site, Event: EventRequest, Outcome: Error, Reason: string(fault.RecordsLost), Count: held.lost})
		}
		s.total -= len(held.records)
		delete(s.bySite, site)
	}
	slices.SortFunc(records, func(a, b *Record) int { return a.Time.Compare(b.Time) })
	return records
}
