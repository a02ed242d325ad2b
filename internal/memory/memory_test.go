package memory

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

const (
	mib      = 1 << 20
	patience = 10 * time.Second
)

type call struct {
	*Account
	need func(use Use, megabytes int) error // in megabytes of the budget
}

func open(b *Budget, site, credential string) call {
	a := b.Open(site)
	a.SetCredential(credential)
	return call{a, func(use Use, megabytes int) error {
		return Need(With(context.Background(), a), use, megabytes*mib/garbage)
	}}
}

// flood opens calls of 10 MiB until one is refused, and returns those that were not.
func flood(b *Budget, site, credential string) (calls []call) {
	for {
		c := open(b, site, credential)
		if c.need(Answer, 10) != nil {
			c.Close()
			return calls
		}
		calls = append(calls, c)
	}
}

func want[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func wantEmpty(t *testing.T, b *Budget) {
	t.Helper()
	if b.used != 0 || len(b.sites)+len(b.credentials)+len(b.waiting) != 0 {
		t.Fatalf("left over: %d bytes, %v, %v, %v", b.used, b.sites, b.credentials, b.waiting)
	}
}

func TestAFloodLeavesRoomForOthers(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(1000*mib, patience)
		want(t, "half of four fifths, and one call more", len(flood(b, "a", "1")), 41)
		want(t, "another credential", len(flood(b, "a", "2")), 20)
		want(t, "another site", len(flood(b, "b", "1")), 16)
		want(t, "a light user of the site that is past its share", open(b, "a", "3").need(Answer, 5), nil)
		want(t, "refusals", b.Stats().Refusals, 3)
	})
}

func TestACallWaitsForRoomAndIsThenRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(100*mib, patience)
		first, second, third := open(b, "a", "1"), open(b, "a", "1"), open(b, "a", "1")
		want(t, "a call past the credential's share", first.need(Answer, 70), nil)
		time.AfterFunc(time.Second, first.Close)
		want(t, "a call that waits", second.need(Answer, 70), nil)
		began := time.Now()
		want(t, "a call that cannot wait", NeedNow(With(t.Context(), third.Account), Answer, 35*mib), error(ErrBusy))
		want(t, "a call that waits in vain", third.need(Answer, 70), error(ErrBusy))
		want(t, "its wait", time.Since(began), patience)

		third.EndCall()
		gone, leave := context.WithCancel(With(t.Context(), third.Account))
		time.AfterFunc(time.Second, leave)
		want(t, "a call whose client leaves", Need(gone, Answer, 30*mib), context.Canceled)
		want(t, "a call that can never fit", fault.ReasonOf(third.need(Answer, 81)), fault.TooLarge)
		second.Close()
		third.Close()
		wantEmpty(t, b)
	})
}

func TestCallsThatEachNeedMoreDoNotDeadlock(t *testing.T) {
	for more, finish := range map[int]int{30: 4, 65: 2} {
		synctest.Test(t, func(t *testing.T) {
			b, began := NewBudget(100*mib, patience), time.Now()
			outcomes := make(chan error, 4)
			for range cap(outcomes) {
				c := open(b, "a", "1")
				want(t, "the first part", c.need(Request, 5), nil)
				time.AfterFunc(time.Second, func() {
					err := c.need(Work, more+5)
					c.Close()
					outcomes <- err
				})
			}
			finished := 0
			for range cap(outcomes) {
				if <-outcomes == nil {
					finished++
				}
			}
			if finished < finish || time.Since(began) != time.Second {
				t.Errorf("needing %d MiB more, %d finished in %s", more, finished, time.Since(began))
			}
			wantEmpty(t, b)
		})
	}
}

func TestAnswersThatArriveTogetherAreAllServed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(32*mib, patience)
		var calls sync.WaitGroup
		for range 3 {
			calls.Go(func() {
				c := open(b, "a", "1")
				defer c.Close()
				var room Reservation
				for size := 1; size <= 9 && room.Grow(With(t.Context(), c.Account), Answer, size*mib); size++ {
					time.Sleep(time.Millisecond)
				}
				if err := c.need(Answer, 18); err != nil {
					t.Error(err)
				}
			})
		}
		calls.Wait()
		wantEmpty(t, b)
	})
}

func TestADroppedAnswerLeavesTheRoomOfEarlierOnes(t *testing.T) {
	b := NewBudget(100*mib, patience)
	c := open(b, "a", "1")
	want(t, "an earlier answer", c.need(Answer, 10), nil)
	var room Reservation
	ctx := With(t.Context(), c.Account)
	want(t, "the first part", room.Grow(ctx, Answer, 20*mib), true)
	want(t, "the whole", room.Grow(ctx, Answer, 50*mib), false)
	want(t, "what stays", b.Stats().Used, 10*mib)
}

func TestAChangeThatWasSentIsNeverRefused(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(100*mib, patience)
		flood(b, "a", "1")
		change, began := open(b, "a", "1"), time.Now()
		change.MustFinish()
		want(t, "its answer", change.need(Answer, 500), nil)
		want(t, "its wait", time.Since(began), 0)
		change.EndCall()
		want(t, "the next call of its batch", change.need(Answer, 20), error(ErrBusy))
	})
}

func TestWhatAnAccountHolds(t *testing.T) {
	b := NewBudget(100*mib, patience)
	c := open(b, "a", "1")
	want(t, "a small need", errors.Join(Need(With(t.Context(), c.Account), Work, small), Need(t.Context(), Work, 1<<30)), nil)
	want(t, "needs", errors.Join(c.need(Request, 8), c.need(Answer, 10), c.need(Answer, 4), c.need(Answer, 12), c.need(Result, 2)), nil)
	want(t, "the most of each use", b.Stats().Used, 22*mib)
	job := c.Split(3 * mib)
	c.EndCall()
	want(t, "after the call", b.Stats().Used, 10*mib)
	c.Close()
	want(t, "a need after the end", c.need(Answer, 10), nil)
	want(t, "the job's", b.Stats().Used, 6*mib)
	job.Close()
	wantEmpty(t, b)
}

func TestAnyMixStaysWithinTheLimit(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		b := NewBudget(200*mib, patience)
		var calls sync.WaitGroup
		for seed := range uint64(1000) {
			calls.Go(func() {
				random := rand.New(rand.NewPCG(seed, 1))
				time.Sleep(time.Duration(random.IntN(60_000)) * time.Millisecond)
				c := open(b, fmt.Sprint(random.IntN(4)), fmt.Sprint(random.IntN(3)))
				defer c.Close()
				for range 4 {
					if c.need(Use(random.IntN(int(uses))), 1<<random.IntN(7)) != nil {
						return
					}
					if used := b.Stats().Used; used > 200*mib {
						t.Errorf("%d bytes are in use", used)
					}
					if time.Sleep(time.Duration(random.IntN(300)) * time.Millisecond); random.IntN(4) == 0 {
						c.EndCall()
					}
				}
			})
		}
		calls.Wait()
		wantEmpty(t, b)
	})
}
