// Package audit keeps the trail: one record for each call, refusal and administrative act, in the log
// and in the store, where a keyed hash chains them.
package audit

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const (
	defaultRetention  = 30 * 24 * time.Hour
	defaultMaxRecords = 1_000_000
	// changeRecords is a site's budget for changes and administrative acts. One credential at the default quota makes
	// 5,184,000 calls in the default retention, so it cannot push out an earlier record.
	changeRecords = 6_000_000
	// anonymousRecords is a site's budget for unauthenticated refusals.
	anonymousRecords = 10_000

	// flushEvery is as long as it can be if a crash is to lose at most a second. The longer, the
	// more records share a batch.
	flushEvery = 750 * time.Millisecond
	// redisPatience is how long a caller waits for Redis, so that it can answer within two seconds of an outage.
	redisPatience = 1800 * time.Millisecond
	// filePatience is for a disk that hangs. A file cannot fall silent as a server does: when its write is late, this
	// process is busy, and the writer waits for the processor behind every large call.
	filePatience = time.Minute
)

var (
	errSlow   = fmt.Errorf("%w: a record was not stored in time", store.ErrUnavailable)
	errClosed = fmt.Errorf("%w: the audit trail has been closed", store.ErrUnavailable)
)

// Trail is safe for concurrent use. It keeps nothing in memory for a site whose records are stored.
type Trail struct {
	store  store.Store
	keys   *keyring.Ring
	config atomic.Pointer[config]

	patience time.Duration

	queue queue
	sums  sums
	// writing is held from reading a head to replacing it, so that this node does not race itself.
	writing sync.Mutex
	failing bool // only the writer uses it
	spool   spool
	flushes chan chan struct{}
	chores  chores

	running context.Context
	stop    context.CancelFunc
	workers sync.WaitGroup
}

type config struct {
	log        *zap.Logger
	retention  time.Duration
	maxRecords uint64
	maxChanges uint64
}

// Intent is the stored record of a change that has not finished.
type Intent struct{ chain, seq uint64 }

// New does no I/O until there is a record to store or a minute has passed.
func New(s store.Store, keys *keyring.Ring) *Trail {
	t := &Trail{store: s, keys: keys, flushes: make(chan chan struct{}), patience: redisPatience}
	if _, embedded := s.(*store.File); embedded {
		t.patience = filePatience
	}
	t.queue = queue{wake: make(chan struct{}, 1), bySite: map[string][]*recordBatch{}, urgent: map[string]struct{}{}}
	t.chores = chores{wake: make(chan struct{}, 1), due: map[string]struct{}{}}
	t.sums.bySite = map[string]*siteSums{}
	t.running, t.stop = context.WithCancel(context.Background())
	t.Configure(zap.NewNop(), 0, 0)
	t.workers.Go(safe.Loop(t.writeLoop))
	t.workers.Go(safe.Loop(t.choreLoop))
	return t
}

// Configure sets the logger, how long records are kept (0: 30 days), and how many records of each
// site are kept besides changes and unauthenticated refusals (0: a million).
func (t *Trail) Configure(log *zap.Logger, retention time.Duration, maxRecords int) {
	records := uint64(cmp.Or(max(maxRecords, 0), defaultMaxRecords))
	t.config.Store(&config{log, cmp.Or(max(retention, 0), defaultRetention), records, max(records, changeRecords)})
}

// Write logs r now, and stores it within a second. It never waits for the store. A flood of
// unauthenticated refusals is summed.
func (t *Trail) Write(r Record) {
	if r.unauthenticated() && !t.sums.spare(r.Site) {
		t.Sum(r)
		return
	}
	t.write(&r)
}

func (t *Trail) write(r *Record) {
	r.tidy()
	t.log(r)
	if !t.queue.add(r, rolePlain, queued{lane: r.lane()}) {
		t.sums.lose(r.Site, r.events())
	}
}

func (t *Trail) log(r *Record) {
	if entry := t.config.Load().log.Check(zap.InfoLevel, "record"); entry != nil {
		entry.Write(zap.Inline((*logLine)(r)))
	}
}

// Sum counts r with others like it. Every few seconds, each count becomes one record.
func (t *Trail) Sum(r Record) { t.sums.add(&r) }

// Begin stores the record of a change that is about to be made. After an error, do not make it.
func (t *Trail) Begin(ctx context.Context, r Record) (Intent, error) {
	r.tidy()
	r.Outcome, r.Reason = Error, string(fault.OutcomeUnknown)
	done := make(chan receipt, 1)
	if !t.queue.add(&r, roleIntent, queued{lane: laneChanges, done: done}) {
		return Intent{}, errClosed
	}
	got, answered := t.await(ctx, done)
	if !answered {
		safe.Go(func() {
			if late := <-done; late.err == nil {
				t.queue.add(&Record{Site: r.Site, Time: r.Time}, roleWithdrawn, queued{lane: laneChanges, closes: late.intent})
			}
		})
	}
	return got.intent, got.err
}

// Finish logs the outcome of a change, and stores it within a second in place of its intent.
func (t *Trail) Finish(i Intent, r Record) {
	if i == (Intent{}) {
		t.Write(r)
		return
	}
	r.tidy()
	t.log(&r)
	t.queue.add(&r, rolePlain, queued{lane: laneChanges, closes: i})
}

// Flush tries to store all that this node holds, for all sites, so that an export has it.
func (t *Trail) Flush() {
	t.queue.barrier("") // With nothing queued, the spool would not be read.
	done := make(chan struct{})
	select {
	case t.flushes <- done:
		<-done
	case <-t.running.Done():
	}
}

// Drain is Flush that also gives other nodes the time to store what they hold, so that none of it follows a move or an erasure.
func (t *Trail) Drain() {
	if _, embedded := t.store.(*store.File); !embedded {
		time.Sleep(2 * flushEvery)
	}
	t.Flush()
}

// Close stores what is waiting.
func (t *Trail) Close() {
	t.stop()
	t.workers.Wait()
}

func (t *Trail) await(ctx context.Context, done <-chan receipt) (got receipt, answered bool) {
	select {
	case got = <-done:
		return got, true
	case <-ctx.Done():
		return receipt{err: fmt.Errorf("%w: %w", store.ErrUnavailable, ctx.Err())}, false
	case <-time.After(t.patience):
		return receipt{err: errSlow}, false
	}
}

// settle stores what this node holds for site, so that a query sees it. A store that refuses writes
// at once, such as a full one, may still be read.
func (t *Trail) settle(ctx context.Context, site string) error {
	for _, r := range t.sums.take(func(s string) bool { return s == site }) {
		t.write(r)
	}
	asked := time.Now()
	if got, _ := t.await(ctx, t.queue.barrier(site)); got.err != nil && time.Since(asked) > t.patience/2 {
		return got.err
	}
	return nil
}

func signal(wake chan<- struct{}) {
	select {
	case wake <- struct{}{}:
	default:
	}
}
