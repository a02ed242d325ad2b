package ratelimit

import (
	"context"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
)

const (
	// maxQuotas is the number of quotas in use at once, past which the least used is forgotten.
	maxQuotas = 1 << 17
	// maxNamedLockouts is the number of lockouts past which they go to an overflow.
	maxNamedLockouts = 1 << 14
	sweepEvery       = time.Minute
)

// Memory is the Limiter for one node.
type Memory struct {
	start time.Time
	stop  context.CancelFunc

	mu       sync.Mutex
	quotas   windows
	failures windows
	lockouts map[counterKey]time.Duration
	overflow map[string]*overflow
	inFlight map[counterKey]*attempts
}

type counterKey struct {
	site, name string
	window     time.Duration
}

// attempts counts the guesses in flight. freed is closed when one of them ends.
type attempts struct {
	held  int
	freed chan struct{}
}

func keyOf(site string, c Counter) counterKey {
	return counterKey{site, shortName(c.Name), c.Limit.Window}
}

// owned lets go of the request that the name may be a part of.
func (k counterKey) owned() counterKey {
	k.name = strings.Clone(k.name)
	return k
}

// NewMemory returns a limiter that sweeps itself until it is closed.
func NewMemory() *Memory {
	running, stop := context.WithCancel(context.Background())
	m := &Memory{
		start: time.Now(), stop: stop, quotas: windows{}, failures: windows{},
		lockouts: map[counterKey]time.Duration{}, overflow: map[string]*overflow{}, inFlight: map[counterKey]*attempts{},
	}
	safe.Go(safe.Loop(func() {
		for {
			select {
			case <-time.After(sweepEvery):
				m.sweep()
			case <-running.Done():
				return
			}
		}
	}))
	return m
}

// lock reads the clock after locking, so that times never go backwards.
func (m *Memory) lock() (now time.Duration) {
	m.mu.Lock()
	return time.Since(m.start)
}

func (m *Memory) sweep() {
	now := m.lock()
	defer m.mu.Unlock()
	m.quotas.sweep(now)
	m.failures.sweep(now)
	maps.DeleteFunc(m.lockouts, func(_ counterKey, until time.Duration) bool { return until <= now })
	maps.DeleteFunc(m.overflow, func(_ string, o *overflow) bool { return o.sweep(now) == 0 })
}

// Admit implements Limiter. With one node, a precondition is never stale.
func (m *Memory) Admit(_ context.Context, site string, _ Precondition, quotas []Counter) (verdict Verdict, _ error) {
	if len(quotas) == 0 {
		return verdict, nil
	}
	quotas = distinct(quotas)
	now := m.lock()
	defer m.mu.Unlock()
	for _, c := range quotas {
		if wait := m.quotas[keyOf(site, c)].wait(now, c.Limit); wait > verdict.Wait {
			verdict = Verdict{Wait: wait, Counter: c}
		}
	}
	if verdict.Wait == 0 {
		for _, c := range quotas {
			m.quotas.add(keyOf(site, c), now, c.Limit, maxQuotas)
		}
	}
	return verdict, nil
}

func (m *Memory) locked(now time.Duration, site string, lockouts ...Counter) (wait time.Duration) {
	for _, c := range lockouts {
		key := keyOf(site, c)
		wait = max(wait, m.lockouts[key]-now)
		if o := m.overflow[site]; o != nil {
			wait = max(wait, o.until(key)-now)
		}
	}
	return wait
}

// Locked implements Limiter.
func (m *Memory) Locked(_ context.Context, site string, lockouts []Counter) (time.Duration, error) {
	lockouts = distinct(lockouts)
	now := m.lock()
	defer m.mu.Unlock()
	return m.locked(now, site, lockouts...), nil
}

// Fail implements Limiter.
func (m *Memory) Fail(_ context.Context, site string, lockouts []Counter) (time.Duration, []Counter, error) {
	lockouts = distinct(lockouts)
	now := m.lock()
	defer m.mu.Unlock()
	if wait := m.locked(now, site, lockouts...); wait > 0 {
		return wait, nil, nil
	}
	return 0, m.count(now, site, lockouts), nil
}

func (m *Memory) count(now time.Duration, site string, lockouts []Counter) (began []Counter) {
	for _, c := range lockouts {
		key := keyOf(site, c)
		if m.locked(now, site, c) > 0 {
			continue
		}
		if m.failures[key].used(now, c.Limit)+1 < c.Limit.Count {
			m.failures.add(key, now, c.Limit, maxFailing)
			continue
		}
		began = append(began, c)
		delete(m.failures, key)
		if len(m.lockouts) < maxNamedLockouts {
			m.lockouts[key.owned()] = now + c.Limit.Window
			continue
		}
		if m.overflow[site] == nil {
			m.overflow[site] = &overflow{}
		}
		m.overflow[site].add(key, now+c.Limit.Window)
	}
	return began
}

// Begin implements Limiter.
func (m *Memory) Begin(ctx context.Context, site string, lockouts []Counter) (*Attempt, time.Duration, error) {
	lockouts = distinct(lockouts)
	for {
		wait, freed := m.hold(site, lockouts)
		switch {
		case wait > 0:
			return nil, wait, nil
		case freed == nil:
			return &Attempt{end: func(_ context.Context, failed bool) ([]Counter, error) { return m.end(site, lockouts, failed), nil }}, 0, nil
		}
		select {
		case <-freed:
		case <-ctx.Done():
			return nil, 0, ctx.Err()
		}
	}
}

// hold takes a place in each lockout, or returns what to wait for.
func (m *Memory) hold(site string, lockouts []Counter) (wait time.Duration, freed <-chan struct{}) {
	now := m.lock()
	defer m.mu.Unlock()
	if wait := m.locked(now, site, lockouts...); wait > 0 {
		return wait, nil
	}
	for _, c := range lockouts {
		key := keyOf(site, c)
		if p := m.inFlight[key]; p != nil && p.held+m.failures[key].used(now, c.Limit) >= c.Limit.Count {
			return 0, p.freed
		}
	}
	for _, c := range lockouts {
		key := keyOf(site, c)
		if m.inFlight[key] == nil {
			m.inFlight[key] = &attempts{freed: make(chan struct{})}
		}
		m.inFlight[key].held++
	}
	return 0, nil
}

func (m *Memory) end(site string, lockouts []Counter, failed bool) []Counter {
	now := m.lock()
	defer m.mu.Unlock()
	for _, c := range lockouts {
		key := keyOf(site, c)
		p := m.inFlight[key]
		close(p.freed)
		if p.held, p.freed = p.held-1, make(chan struct{}); p.held == 0 {
			delete(m.inFlight, key)
		}
	}
	if !failed {
		return nil
	}
	return m.count(now, site, lockouts)
}

// Unlock implements Limiter. Lockouts in the overflow have lost their names, so they are lifted only
// by a match that takes everything, which is one that takes the empty name.
func (m *Memory) Unlock(_ context.Context, site string, match func(name string) bool) (lifted int, _ error) {
	now := m.lock()
	defer m.mu.Unlock()
	matches := func(key counterKey) bool { return key.site == site && match(key.name) }
	maps.DeleteFunc(m.failures, func(key counterKey, _ *window) bool { return matches(key) })
	for key, until := range m.lockouts {
		if matches(key) {
			delete(m.lockouts, key)
			if until > now {
				lifted++
			}
		}
	}
	if o := m.overflow[site]; o != nil && match("") {
		lifted += o.sweep(now)
		delete(m.overflow, site)
	}
	return lifted, nil
}

// Close implements Limiter.
func (m *Memory) Close() { m.stop() }
