package audit

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func logTo(w zapcore.WriteSyncer) *zap.Logger {
	encoder := zapcore.NewJSONEncoder(zapcore.EncoderConfig{EncodeDuration: zapcore.SecondsDurationEncoder})
	return zap.New(zapcore.NewCore(encoder, w, zap.InfoLevel))
}

func TestRecordIsLoggedAndStored(t *testing.T) {
	onBothStores(t, func(t *testing.T, s store.Store) {
		var log bytes.Buffer
		trail := newTrail(t, s)
		trail.Configure(logTo(zapcore.AddSync(&log)), 0, 0)
		r := call(1)
		r.Time, r.Tiers, r.Change, r.Detail = time.Now().UTC(), []string{"read", "pii"}, "ch1", "revealed"
		trail.Write(r)
		equal(t, log.String(), `{"site":"https://a.example","request_id":"r1","event":"call","user":"alice","door":"token","connection":"c1",`+
			`"client":"Claude Code","ip":"192.0.2.1","tool":"get_post","tiers":["read","pii"],"target":"post:1","outcome":"ok","reason":"",`+
			`"duration":0.0015,"change_id":"ch1","detail":"revealed"}`+"\n")

		trail.Close()
		restarted := newTrail(t, s)
		found := restarted.all(Filter{}, 0)
		r.ID = found[0].ID
		equal(t, found, []Record{r})
		equal(t, must(restarted.List(ctx, Query{Site: otherSite})).Records, []Record{})
		_, err := trail.Begin(ctx, r)
		equal(t, errors.Is(err, store.ErrUnavailable), true)
	})
}

func TestLongAndBrokenTextIsCut(t *testing.T) {
	t.Parallel()
	trail, r := newTrail(t, newFile(t)), call(1)
	r.Tool, r.Client = strings.Repeat("é", 1<<20), "a\xffb"
	trail.Write(r)
	found := trail.all(Filter{Tool: r.Tool}, 0)[0]
	equal(t, found.Client, "a\uFFFDb")
	equal(t, len(found.Tool) <= maxFieldBytes && utf8.ValidString(found.Tool) && strings.HasSuffix(found.Tool, "é…"), true)
}

func TestChangeShowsAsOneRecord(t *testing.T) {
	onBothStores(t, func(t *testing.T, s store.Store) {
		var log bytes.Buffer
		trail, other := newTrail(t, s), newTrail(t, s)
		trail.Configure(logTo(zapcore.AddSync(&log)), 0, 0)
		finished := must(trail.Begin(ctx, call(1)))
		must(trail.Begin(ctx, call(2)))
		equal(t, requestIDs(other.all(Filter{Outcome: Error}, 0)), []string{"r2", "r1"})

		trail.Finish(finished, call(1))
		found := trail.all(Filter{}, 1)
		equal(t, fmt.Sprint(requestIDs(found), found[0].Outcome, found[1].Reason), fmt.Sprint([]string{"r1", "r2"}, OK, string(fault.OutcomeUnknown)))
		equal(t, requestIDs(other.all(Filter{Outcome: Error}, 0)), []string{"r2"})
		equal(t, requestIDs(must(other.Follow(ctx, Query{Site: site})).Records), []string{"r1"})
		equal(t, strings.Count(log.String(), "\n"), 1)
		intact(t, other, 2)
	})
}

func TestNodesShareOneChain(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	var all sync.WaitGroup
	var trail *Trail
	for node := range 3 {
		own := newTrail(t, connect(t, server))
		must(0, own.keys.Ready(ctx))
		for worker := range 4 {
			all.Go(func() {
				for i := range 200 {
					if r := call(node*10_000 + worker*1000 + i); i%10 == 0 {
						own.change(r)
					} else {
						own.Write(r)
					}
				}
				own.stash()
			})
		}
		trail = own
	}
	all.Wait()
	trail.maintained()
	intact(t, trail, 2400)
	equal(t, len(slices.Compact(slices.Sorted(slices.Values(requestIDs(trail.all(Filter{}, 700)))))), 2400)
}

func events(records []Record) (count int) {
	for i := range records {
		count += records[i].events()
	}
	return count
}

func TestFloodIsCountedInFewRecords(t *testing.T) {
	t.Parallel()
	trail := newTrail(t, newFile(t))
	for i := range 30_000 {
		trail.Write(Record{Site: site, Event: EventSignIn, User: fmt.Sprint("guess", i), IP: fmt.Sprint("2001:db8::", i%9999), Outcome: Refused, Reason: "bad_password"})
		trail.Sum(Record{Site: site, Event: EventCall, User: "alice", Connection: fmt.Sprint("c", i%2), Tool: fmt.Sprint(i), Outcome: Refused, Reason: "rate_limited"})
	}
	guesses, limited := trail.all(Filter{Event: EventSignIn}, MaxPage), trail.all(Filter{User: "alice", Connection: "c1"}, MaxPage)
	equal(t, [2]int{events(guesses), events(limited)}, [2]int{30_000, 15_000})
	equal(t, len(guesses) < 5*maxSingles && len(limited) < 5*maxSiteSums, true)
}

// faultyStore makes the faults that a real store cannot be made to show at a chosen write.
type faultyStore struct {
	store.Store
	fault atomic.Pointer[func(apply func() []error) []error]
}

func (s *faultyStore) Apply(ctx context.Context, changes []store.Change) []error {
	apply := func() []error { return s.Store.Apply(ctx, changes) }
	if fault := s.fault.Swap(nil); fault != nil {
		return (*fault)(apply)
	}
	return apply()
}

func (s *faultyStore) next(fault func(apply func() []error) []error) { s.fault.Store(&fault) }

func TestLostAnswerStoresRecordsOnce(t *testing.T) {
	t.Parallel()
	s, lost := &faultyStore{Store: newFile(t)}, []error{store.ErrUnavailable}
	trail := newTrail(t, s)
	for i, fault := range []func(func() []error) []error{
		func(func() []error) []error { return lost },
		func(apply func() []error) []error { apply(); return lost },
		// The write arrives after the trail has looked for it, just before its second try.
		func(late func() []error) []error {
			s.next(func(apply func() []error) []error { late(); return apply() })
			return lost
		},
	} {
		s.next(fault)
		trail.Write(call(i))
		intact(t, trail, i+1)
	}
}

func TestAbandonedIntentIsWithdrawn(t *testing.T) {
	t.Parallel()
	s := &faultyStore{Store: newFile(t)}
	trail := newTrail(t, s)
	caller, giveUp := context.WithCancel(ctx)
	gone := make(chan struct{})
	s.next(func(apply func() []error) []error { giveUp(); <-gone; return apply() })
	_, err := trail.Begin(caller, call(1))
	close(gone)
	equal(t, errors.Is(err, store.ErrUnavailable), true)
	for deadline := time.Now().Add(time.Minute); len(trail.all(Filter{}, 0)) > 0 && time.Now().Before(deadline); {
		time.Sleep(time.Millisecond)
	}
	intact(t, trail, 0)
}

func TestOutageIsBoundedAndOwnedUpTo(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	trail, big := newTrail(t, connect(t, server)), call(0)
	trail.change(call(1))
	trail.stash()
	server.Kill()
	_, err := trail.Begin(ctx, call(2))
	equal(t, errors.Is(err, store.ErrUnavailable), true)
	_, err = trail.List(ctx, Query{Site: site})
	equal(t, errors.Is(err, store.ErrUnavailable), true)

	const written = 20_000
	long := strings.Repeat("x", maxFieldBytes)
	big.Client, big.Tool, big.Target, big.Detail = long, long, long, long
	for range written {
		trail.Write(big)
	}
	server.Restart()
	found := trail.all(Filter{}, MaxPage)
	equal(t, found[0].Reason, string(fault.RecordsLost))
	equal(t, len(found) < maxQueuedBytes/(4*maxFieldBytes), true)
	equal(t, events(found), written+1)
	intact(t, trail, len(found))
	trail.Close()
	equal(t, trail.queue.bytes+len(trail.queue.bySite)+len(trail.sums.bySite), 0)
}
