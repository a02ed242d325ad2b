package notify

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const (
	// maxBatch is the most records in one message. It is halved while the collector answers 413.
	maxBatch = 500
	// pollEvery is how often the sending node looks for new records, and standbyEvery how often another tries to take its place.
	pollEvery    = time.Second
	standbyEvery = 2 * time.Second
	// lockPatience is how long one such try lasts.
	lockPatience = 20 * time.Millisecond
	// term is how long a node sends before it takes the lock anew, in case it lost that during an outage, and looks at
	// every site once more, for changes that were abandoned.
	term = 5 * time.Minute
	// idleShare keeps looking for work to a fiftieth of the time, however many sites there are.
	idleShare = 50
	// positionKind holds, for each hook, how far a site's trail has been delivered.
	positionKind = "notify"
)

// sendRecords delivers the trail while the hook wants it, and this node has its lock.
func (d *destination) sendRecords() {
	s := &shipper{sender: sender{destination: d}}
	for d.live.Err() == nil {
		if !s.wanted() {
			d.sleep(time.Minute, nil)
			continue
		}
		trying, cancel := context.WithTimeout(d.live, lockPatience)
		unlock, err := d.store.Lock(trying, store.Key{Kind: positionKind, ID: d.hook.Load().ID})
		if cancel(); err == nil {
			err = s.lead(unlock)
			if err != nil && d.live.Err() == nil && !errors.Is(err, store.ErrUnavailable) { // An outage has its own line.
				d.log().Warn("sending records was interrupted, and goes on from the saved position", zap.Error(err))
			}
		}
		// If the collector is out of this node's reach, another gets its chance.
		if err != nil || s.failures > 0 {
			d.sleep(standbyEvery, nil)
		}
	}
}

// shipper is the one that sends a hook's records.
type shipper struct {
	sender
	limit int
	until time.Time

	sites    []string
	listNext time.Time
	// settled holds the mark at which each site had nothing more to send.
	settled map[string]string
}

func (s *shipper) wanted() bool { return s.live.Err() == nil && s.hook.Load().wants(Record) }

func (s *shipper) leading() bool { return s.wanted() && time.Now().Before(s.until) }

func (s *shipper) lead(unlock func()) error {
	defer unlock()
	s.limit, s.until, s.settled = maxBatch, time.Now().Add(term), map[string]string{}
	for s.leading() {
		if err := s.listSites(); err != nil {
			return err
		}
		began := time.Now()
		marks, err := s.marks()
		if err != nil {
			return err
		}
		rest := max(pollEvery, idleShare*time.Since(began))
		more, err := s.round(marks)
		if err != nil {
			return err
		}
		if !more {
			s.sleep(min(rest, longestWait), nil)
		}
	}
	return nil
}

// listSites walks the whole store, so it finds a new site the later the larger that is.
func (s *shipper) listSites() error {
	began := time.Now()
	if began.Before(s.listNext) {
		return nil
	}
	sites, err := s.store.Sites(s.live)
	if err == nil {
		sites = append(sites, "")
		s.sites, s.listNext = sites, began.Add(min(idleShare*time.Since(began), longestWait))
	}
	return err
}

func (s *shipper) marks() (all []string, _ error) {
	for sites := range slices.Chunk(s.sites, 1000) {
		marks, err := s.trail.Marks(s.live, sites)
		if err != nil {
			return nil, err
		}
		all = append(all, marks...)
	}
	return all, nil
}

// shipment is one message's records, and the positions to save once it is delivered.
type shipment struct {
	records   []audit.Record
	positions []store.Change
	settled   map[string]string
}

// round gives each site with new records one turn, so that a busy one holds up no other. It reports whether any has more.
func (s *shipper) round(marks []string) (more bool, err error) {
	next := shipment{settled: map[string]string{}}
	for i, site := range s.sites {
		if mark, known := s.settled[site]; known && mark == marks[i] {
			continue
		}
		part, err := s.read(site, &next)
		if err != nil {
			return false, err
		}
		if more = more || part.More; !part.More {
			next.settled[site] = marks[i]
		}
		if len(next.records) >= s.limit {
			if delivered, err := s.deliver(next); !delivered {
				return true, err
			}
			next = shipment{settled: map[string]string{}}
		}
	}
	delivered, err := s.deliver(next)
	return more || !delivered, err
}

// read adds what follows the site's saved position.
func (s *shipper) read(site string, into *shipment) (audit.Part, error) {
	key := store.Key{Site: site, Kind: positionKind, ID: s.hook.Load().ID}
	saved, err := s.store.Get(s.live, key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return audit.Part{}, err
	}
	var from audit.Position
	_ = json.Unmarshal(saved, &from) // Without one, it starts at the oldest record.
	part, err := s.trail.Feed(s.live, site, from, s.limit-len(into.records))
	if err != nil {
		return part, err
	}
	if part.Pruned {
		s.count(Record, Dropped)
		s.log().Error("records were pruned before a notify hook took them; the audit log has them", zap.String("site", site))
	}
	into.records = append(into.records, part.Records...)
	if !maps.Equal(from, part.Next) && len(part.Next) > 0 {
		into.positions = append(into.positions, store.Change{Key: key, Old: saved, Next: encode(part.Next)})
	}
	return part, nil
}

// deliver sends the records until the collector takes them, and only then saves the positions. It gives up, with no
// error, when the message must be smaller or this node's term is over.
func (s *shipper) deliver(sh shipment) (delivered bool, _ error) {
	if len(sh.records) > 0 {
		id, body := recordsMessage(sh.records)
		for err := s.send(Record, id, body); err != nil; err = s.send(Record, id, body) {
			if statusOf(err) == http.StatusRequestEntityTooLarge && len(sh.records) > 1 {
				s.limit, s.failures = len(sh.records)/2, 0
				return false, nil
			}
			if !s.leading() {
				return false, nil
			}
		}
	}
	if len(sh.positions) > 0 {
		// A conflict means that another node is sending too. A full site must not be sent for ever.
		if err := errors.Join(s.store.Apply(store.Unlimited(context.WithoutCancel(s.live)), sh.positions)...); err != nil {
			return false, err
		}
	}
	maps.Copy(s.settled, sh.settled)
	return true, nil
}

// recordsMessage gives the same records the same id, whichever node sends them.
func recordsMessage(records []audit.Record) (id string, body []byte) {
	type data struct {
		Records []audit.Record `json:"records"`
	}
	body = encode(payload[data]{Record, records[len(records)-1].Time, data{records}})
	return fmt.Sprintf("msg_%.16x", sha256.Sum256(body)), body
}
