// Package notify posts events to the operator's webhooks, and finds those that no single request shows.
//
// Alerts wait in the memory of the node that raised them, so they go out while the store is down. Records are read
// from the store, by one node for all. Both are sent at least once, and no caller ever waits for either.
package notify

import (
	"context"
	"crypto/rand"
	"maps"
	"net/http"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// What became of a message, for Config.Count.
const (
	Delivered = "delivered"
	Failed    = "failed" // one attempt; it is tried again
	Dropped   = "dropped"
)

// Config is what one configuration asks of a Notifier.
type Config struct {
	Hooks     []*Hook
	Transport http.RoundTripper
	Log       *zap.Logger
	// Raise announces an event that the Notifier has found, to Send and to anyone else.
	Raise func(event string, data map[string]string)
	// Subscribers says that Raise may reach others than the hooks.
	Subscribers bool
	Count       func(event, outcome string)
}

type settings struct {
	Config
	destinations map[string]*destination // by Hook.ID
	// Finding these events costs something, so it is done only if they are wanted.
	networks, bursts, tools bool
}

// Notifier belongs to a node, so its queues outlive reloads. It is safe for concurrent use.
type Notifier struct {
	store    store.Store
	trail    *audit.Trail
	settings atomic.Pointer[settings]

	configuring sync.Mutex
	running     context.Context //nolint:containedctx // It ends the workers.
	stop        context.CancelFunc
	workers     sync.WaitGroup

	watch
}

// New starts nothing until Configure.
func New(s store.Store, trail *audit.Trail) *Notifier {
	n := &Notifier{store: s, trail: trail}
	n.running, n.stop = context.WithCancel(context.Background())
	n.addresses, n.refusals = map[use]struct{}{}, map[use]*burst{}
	n.settings.Store(new(settings))
	return n
}

// Configure replaces the hooks. One that stays keeps its queue, and is tried again at once.
func (n *Notifier) Configure(config Config) {
	n.configuring.Lock()
	defer n.configuring.Unlock()
	if n.running.Err() != nil {
		return
	}
	wanted := func(event string) bool {
		return config.Subscribers || slices.ContainsFunc(config.Hooks, func(h *Hook) bool { return h.wants(event) })
	}
	gone := maps.Clone(n.settings.Load().destinations)
	next := &settings{Config: config, destinations: map[string]*destination{}, networks: wanted(NewNetwork), bursts: wanted(RefusalBurst), tools: wanted(ToolChanged)}
	var started []*destination
	for _, hook := range config.Hooks {
		d := gone[hook.ID]
		if delete(gone, hook.ID); d == nil {
			d = newDestination(n)
			started = append(started, d)
		}
		d.configure(hook)
		next.destinations[hook.ID] = d
	}
	if n.checks == nil && (len(config.Hooks) > 0 || config.Subscribers) {
		n.checks = make(chan func(context.Context), maxChecks)
		n.workers.Go(safe.Loop(n.runChecks))
	}
	n.settings.Store(next)
	for _, d := range gone {
		d.stop()
	}
	for _, d := range started {
		n.workers.Go(safe.Loop(d.sendAlerts))
		n.workers.Go(safe.Loop(d.sendRecords))
	}
}

// Send queues an alert for the hooks that want it.
func (n *Notifier) Send(event string, data map[string]string) {
	if event == ChangesStaged && len(n.settings.Load().Hooks) > 0 {
		n.once(n.enqueue, event, data["set_id"], setQuiet, data)
	} else {
		n.enqueue(event, data)
	}
}

func (n *Notifier) enqueue(event string, data map[string]string) {
	at, now, id := alertIndex(event), time.Now(), "msg_"+rand.Text()
	for _, d := range n.settings.Load().destinations {
		if hook := d.hook.Load(); at >= 0 && hook.wants(event) {
			d.add(&message{ID: id, Event: event, Time: now, Body: hook.body(&alerts[at], now, data)})
		}
	}
}

// Close stops sending, and leaves the alerts that still wait in the store.
func (n *Notifier) Close() {
	n.configuring.Lock()
	defer n.configuring.Unlock()
	n.stop()
	n.workers.Wait()
	for _, d := range n.settings.Load().destinations {
		d.handOver()
	}
}

// destination is a hook as successive configurations share it.
type destination struct {
	*Notifier
	hook atomic.Pointer[Hook]

	live context.Context //nolint:containedctx // It ends when the hook leaves the configuration.
	stop context.CancelFunc
	// reloaded is closed, and replaced, by each configuration.
	reloaded atomic.Pointer[chan struct{}]

	outbox
}

func newDestination(n *Notifier) *destination {
	d := &destination{Notifier: n}
	d.live, d.stop = context.WithCancel(n.running)
	d.added, d.lanes, d.complaint.Interval = make(chan struct{}, 1), make([][]*message, len(alerts)), time.Minute
	return d
}

func (d *destination) configure(hook *Hook) {
	d.hook.Store(hook)
	if earlier := d.reloaded.Swap(new(make(chan struct{}))); earlier != nil {
		close(*earlier)
	}
}

func (d *destination) log() *zap.Logger {
	hook := d.hook.Load()
	return d.settings.Load().Log.With(zap.String("notify", hook.url.Host), zap.String("format", hook.format))
}

func (d *destination) count(event, outcome string) { d.settings.Load().Count(event, outcome) }

// sleep ends early at a reload, and when wake has a value.
func (d *destination) sleep(wait time.Duration, wake <-chan struct{}) {
	select {
	case <-time.After(wait):
	case <-wake:
	case <-*d.reloaded.Load():
	case <-d.live.Done():
	}
}

// sender posts one message at a time, and slows down while the collector fails.
type sender struct {
	*destination
	failures int
}

// send makes one attempt. After a failure, it returns when the next one is due.
func (s *sender) send(event, id string, body []byte) error {
	hook := s.hook.Load()
	err := hook.post(s.live, s.settings.Load().Transport, id, body)
	switch {
	case err == nil:
		if s.count(event, Delivered); s.failures > 0 {
			s.log().Info("a notify hook takes messages again")
		}
		s.failures = 0
	case s.live.Err() == nil:
		s.failures++
		wait := waitAfter(s.failures, err)
		// A line at the 1st, 2nd, 4th and 8th failure, and so on, keeps a long outage from filling the log.
		if s.count(event, Failed); s.failures&(s.failures-1) == 0 {
			s.log().Warn("a notify hook did not take a message, which will be sent again", zap.String("event", event), zap.Int("failures", s.failures), zap.Error(err))
		}
		if s.hook.Load() == hook {
			s.sleep(wait, nil)
		}
	}
	return err
}
