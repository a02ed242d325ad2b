package notify

import (
	"context"
	"crypto/rand"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/go-json-experiment/json"
	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const (
	// maxWaiting bounds a hook's alerts of each event. A flood of lockouts thus takes no room from approvals.
	maxWaiting = 1000
	// maxAge is how long an alert is tried.
	maxAge = 24 * time.Hour
	// maxRejections is how often an alert is tried that the collector answers with a 4xx status.
	maxRejections = 10
	// adoptEvery is how soon a node sends what another left in the store when it stopped.
	adoptEvery = time.Minute
)

type message struct {
	ID    string    `json:"id"`
	Event string    `json:"event"`
	Time  time.Time `json:"time"`
	Body  []byte    `json:"body"`

	rejections int
}

// outbox holds a hook's alerts until they are delivered. Each event has a lane, and the lanes take turns.
type outbox struct {
	added chan struct{}

	mu        sync.Mutex
	lanes     [][]*message
	turn      int
	complaint rate.Sometimes
}

func laneOf(event string) int {
	if event == StoreUp {
		event = StoreDown // The two must not overtake each other.
	}
	return max(alertIndex(event), 0)
}

func (d *destination) add(m *message) {
	d.mu.Lock()
	lane := &d.lanes[laneOf(m.Event)]
	full := len(*lane) >= maxWaiting
	if !full {
		*lane = append(*lane, m)
	}
	d.mu.Unlock()
	if full {
		d.drop(m, "too many wait")
	}
	select {
	case d.added <- struct{}{}:
	default:
	}
}

func (d *destination) drop(m *message, why string) {
	d.count(m.Event, Dropped)
	d.complaint.Do(func() {
		d.log().Error("a notify hook has lost an alert, and may lose more", zap.String("event", m.Event), zap.String("reason", why))
	})
}

// next gives the alert whose turn it is, which stays in its lane, or nil.
func (o *outbox) next() *message {
	o.mu.Lock()
	defer o.mu.Unlock()
	for range o.lanes {
		if o.turn = (o.turn + 1) % len(o.lanes); len(o.lanes[o.turn]) > 0 {
			return o.lanes[o.turn][0]
		}
	}
	return nil
}

// remove takes out what next gave.
func (o *outbox) remove() {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.lanes[o.turn] = slices.Delete(o.lanes[o.turn], 0, 1)
}

// rejected reports whether the fault may lie in the message, which must then not hold up the ones behind it.
func rejected(err error) bool {
	status := statusOf(err)
	return status/100 == 4 && status != http.StatusRequestTimeout && status != http.StatusTooManyRequests
}

func (d *destination) sendAlerts() {
	s := sender{destination: d}
	for adopted := (time.Time{}); d.live.Err() == nil; {
		m := d.next()
		switch {
		case m == nil && time.Since(adopted) >= adoptEvery:
			adopted = time.Now()
			d.adopt()
		case m == nil:
			d.sleep(adoptEvery, d.added)
		case time.Since(m.Time) > maxAge:
			d.remove()
			d.drop(m, "it is too old")
		default:
			s.sendAlert(m)
		}
	}
}

func (s *sender) sendAlert(m *message) {
	err := s.send(m.Event, m.ID, m.Body)
	if err != nil && !rejected(err) {
		return
	}
	if s.remove(); err == nil {
		return
	}
	if m.rejections++; m.rejections < maxRejections {
		s.add(m)
	} else {
		s.drop(m, err.Error())
	}
}

func (d *destination) unsentKind() string { return "unsent " + d.hook.Load().ID }

// handOver stores the alerts that wait, for this node's next start or for another node.
func (d *destination) handOver() {
	d.mu.Lock()
	waiting := slices.Concat(d.lanes...)
	d.mu.Unlock()
	if len(waiting) == 0 {
		return
	}
	if err := store.Save(context.Background(), d.store, store.Key{Kind: d.unsentKind(), ID: rand.Text()}, waiting, maxAge); err != nil {
		d.log().Error("alerts that a notify hook has not taken are lost", zap.Int("alerts", len(waiting)), zap.Error(err))
	}
}

// adopt takes what handOver stored. After a failure of the store, it is there the next time.
func (d *destination) adopt() {
	_ = d.store.Scan(d.live, "", d.unsentKind(), func(id string, value []byte) error {
		mine, err := d.store.Swap(context.WithoutCancel(d.live), store.Key{Kind: d.unsentKind(), ID: id}, value, nil, 0)
		var waiting []message
		if mine && json.Unmarshal(value, &waiting) == nil {
			for i := range waiting {
				d.add(&waiting[i])
			}
		}
		return err
	})
}
