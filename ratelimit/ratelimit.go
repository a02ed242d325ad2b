// Package ratelimit counts calls against rolling quotas and failures against lockouts, in memory for
// one node or in Redis for many.
package ratelimit

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"slices"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// Limit is Count events in any Window. As a lockout, reaching it locks for one more Window.
// A Limit without a positive Count and Window limits nothing.
type Limit struct {
	Count  int
	Window time.Duration
}

// Counter is a Limit on one thing. Name is unique within a site, and may come with several windows.
type Counter struct {
	Name  string
	Limit Limit
}

// Precondition is what a node believes a key of the site to hold (nil: nothing). The zero Precondition always holds.
type Precondition struct {
	Key   store.Key
	Value []byte
}

// Verdict is the answer to a call. The zero Verdict admits it.
type Verdict struct {
	// Stale means that the precondition is out of date.
	Stale bool
	// Wait is how long the call must wait for Counter, the quota that takes longest to have room.
	Wait    time.Duration
	Counter Counter
}

// Limiter is safe for concurrent use. Its failures wrap store.ErrUnavailable.
type Limiter interface {
	// Admit charges all quotas or none, in one round trip. With a stale precondition it charges none.
	Admit(ctx context.Context, site string, known Precondition, quotas []Counter) (Verdict, error)
	// Locked returns the longest time left on any of the lockouts.
	Locked(ctx context.Context, site string, lockouts []Counter) (wait time.Duration, err error)
	// Fail counts a failure, and returns the lockouts that it began. If one of them was in force
	// already, it counts nothing and returns the wait.
	Fail(ctx context.Context, site string, lockouts []Counter) (wait time.Duration, began []Counter, err error)
	// Begin holds a place for one guess, so that guesses in flight and failures together never pass
	// a Count. It blocks while the places are only held. Once locked out, it returns the wait and no Attempt.
	Begin(ctx context.Context, site string, lockouts []Counter) (a *Attempt, wait time.Duration, err error)
	// Unlock lifts the lockouts whose names match, forgets their failures, and returns how many were in force.
	Unlock(ctx context.Context, site string, match func(name string) bool) (int, error)
	Close()
}

// maxFailing bounds the counters of failures that have not yet locked anyone out. Past it, the one
// furthest from its lockout is forgotten.
const maxFailing = 1 << 14

// grain is the span within which a counter's events share one entry, which bears the time of the
// last. So a limit of millions needs few entries. It never admits too much, and frees room at most
// a thousandth of the window late.
func (l Limit) grain() time.Duration {
	const entries = 1024
	if l.Count <= entries {
		return 1
	}
	return max(l.Window/entries, 1)
}

// distinct drops counters that limit nothing, and of those that count the same thing keeps the strictest.
func distinct(counters []Counter) []Counter {
	kept := make([]Counter, 0, len(counters))
	for _, c := range counters {
		same := slices.IndexFunc(kept, func(k Counter) bool { return k.Name == c.Name && k.Limit.Window == c.Limit.Window })
		switch {
		case c.Limit.Count <= 0 || c.Limit.Window <= 0:
		case same < 0:
			kept = append(kept, c)
		case c.Limit.Count < kept[same].Limit.Count:
			kept[same] = c
		}
	}
	return kept
}

// shortName bounds a name, part of which a caller chose. Both ends stay, for Unlock to match.
func shortName(name string) string {
	const end = 64
	if len(name) <= 3*end {
		return name
	}
	digest := sha256.Sum256([]byte(name))
	return name[:end] + hex.EncodeToString(digest[:16]) + name[len(name)-end:]
}

// Attempt is a held place. Only the first call of either method has an effect, and it has that effect
// even if ctx has ended, so that hanging up dodges nothing.
type Attempt struct {
	once sync.Once
	end  func(ctx context.Context, failed bool) ([]Counter, error)
}

// Fail counts the guess as a failure, and returns the lockouts that it began.
func (a *Attempt) Fail(ctx context.Context) (began []Counter, err error) {
	a.once.Do(func() { began, err = a.end(context.WithoutCancel(ctx), true) })
	return began, err
}

// Release gives the place back. One that cannot be given back lapses.
func (a *Attempt) Release(ctx context.Context) {
	a.once.Do(func() { _, _ = a.end(context.WithoutCancel(ctx), false) })
}
