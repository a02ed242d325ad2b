// Package memo remembers facts of a site's structure on one node, for a short time.
package memo

import (
	"sync"
	"time"
)

// Cache remembers facts of a site's structure, such as its post types, on this node. It never holds content.
// The zero value is ready.
type Cache struct {
	entries sync.Map // by name, to *cached
}

type cached struct {
	sync.Mutex
	value  any
	loaded time.Time
}

// Life is the longest that Sweep lets a value stay.
const Life = 10 * time.Minute

// Remember returns the value under name, and loads it when it is older than maxAge. Errors are not remembered.
func Remember[T any](m *Cache, name string, maxAge time.Duration, load func() (T, error)) (T, error) {
	found, ok := m.entries.Load(name)
	if !ok {
		found, _ = m.entries.LoadOrStore(name, new(cached))
	}
	entry, _ := found.(*cached)
	entry.Lock()
	defer entry.Unlock()
	if value, ok := entry.value.(T); ok && time.Since(entry.loaded) < maxAge {
		return value, nil
	}
	value, err := load()
	if err == nil {
		entry.value, entry.loaded = value, time.Now()
	}
	return value, err
}

// Clear forgets all values.
func (m *Cache) Clear() { m.entries.Clear() }

// Sweep forgets old values.
func (m *Cache) Sweep() {
	for name, found := range m.entries.Range {
		if entry, _ := found.(*cached); entry.TryLock() {
			if time.Since(entry.loaded) > Life {
				m.entries.Delete(name)
			}
			entry.Unlock()
		}
	}
}
