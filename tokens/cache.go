package tokens

import (
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

const (
	// recheckEvery is how long WordPress's word on a credential stands.
	recheckEvery = time.Minute
	// faultStands lets the requests that queued behind a failed check share its result.
	faultStands = time.Second
)

// Cache is what one node remembers of one site's credentials.
type Cache struct {
	checks    checkQueue
	authorize lastAnswer
	bearers   bearers

	mu      sync.RWMutex
	entries map[string]*entry // by connection id, or by the digest of a user name and application password
}

// NewCache makes an empty cache.
func NewCache() *Cache {
	return &Cache{entries: map[string]*entry{}}
}

type entry struct {
	stored   atomic.Pointer[stored]
	verdict  atomic.Pointer[verdict]
	checking sync.Mutex
}

// stored is a connection as it was under one epoch of its site.
type stored struct {
	Connection
	epoch string
	until time.Time
}

// verdict is WordPress's word on a credential.
type verdict struct {
	user          *wordpress.User
	password      wordpress.Password // of a connection, only its UUID
	authorization string
	err           error
	until         time.Time
}

func (c *Cache) find(key string) *entry {
	c.mu.RLock()
	defer c.mu.RUnlock()
	return c.entries[key]
}

func (c *Cache) add(key string) *entry {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.entries[key] == nil {
		c.entries[key] = new(entry)
	}
	return c.entries[key]
}

func (c *Cache) remove(key string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.entries, key)
}

// Clear forgets every credential, so that WordPress is asked about each again.
func (c *Cache) Clear() {
	c.bearers.sweep(time.Now().Add(recheckEvery)) // None is kept for longer.
	c.mu.Lock()
	defer c.mu.Unlock()
	clear(c.entries)
}

// Sweep forgets the credentials that are no longer in use.
func (c *Cache) Sweep(now time.Time) {
	c.bearers.sweep(now)
	c.mu.Lock()
	defer c.mu.Unlock()
	for key, e := range c.entries {
		if v := e.verdict.Load(); (v == nil || now.Sub(v.until) > recheckEvery) && e.checking.TryLock() {
			delete(c.entries, key)
			e.checking.Unlock()
		}
	}
}

// current returns the entry's verdict. When that is too old, one request asks again and the others wait for it.
func (e *entry) current(ask func() verdict) *verdict {
	if v := e.verdict.Load(); v != nil && time.Now().Before(v.until) {
		return v
	}
	e.checking.Lock()
	defer e.checking.Unlock()
	began := time.Now()
	if v := e.verdict.Load(); v != nil && began.Before(v.until) {
		return v
	}
	v := ask()
	switch {
	case v.err == nil, errors.Is(v.err, wordpress.ErrPassword):
		v.until = began.Add(recheckEvery)
	case !fault.Denied(v.err):
		v.until = time.Now().Add(faultStands)
	}
	e.verdict.Store(&v)
	return &v
}
