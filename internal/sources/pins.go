package sources

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/aymanbagabas/go-udiff"
	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// Change is how a tool differs from what was pinned.
type Change struct {
	Tool   string `json:"id"`
	Source string `json:"source"`
	Diff   string `json:"diff"`

	origin      string
	definitions []string
}

// definition is all that the plugin has a say in, as a person reads it.
func (o *offered) definition() string {
	input, _ := json.Marshal(o.input, lenient, jsontext.WithIndent("  ")) // It was read as JSON.
	return fmt.Sprintf("title: %s\ndescription: %s\nread-only: %t\ndestructive: %t\nidempotent: %t\narguments: %s\n",
		o.title, o.about, isTrue(o.hints.readOnly), isTrue(o.hints.destructive), isTrue(o.hints.idempotent), input)
}

// pins keeps a site's accepted definitions for all nodes.
type pins struct {
	store store.Store
	key   store.Key
}

// pinned lists them by origin. A server may describe a tool to each role in its own way.
type pinned map[string][]string

// check pins the tools that are seen for the first time, and returns those that have changed.
func (p pins) check(ctx context.Context, candidates []*candidate) (changes []Change, _ error) {
	accepted, err := store.Load[pinned](ctx, p.store, p.key)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return nil, err
	}
	if slices.ContainsFunc(candidates, func(c *candidate) bool { return accepted[c.offered.origin] == nil }) {
		accepted, err = p.update(ctx, func(accepted pinned) {
			for _, c := range candidates {
				if accepted[c.offered.origin] == nil {
					accepted[c.offered.origin] = distinct(c.definitions)
				}
			}
		})
		if err != nil {
			return nil, err
		}
	}
	for _, c := range candidates {
		known := accepted[c.offered.origin]
		change := Change{Tool: c.tool.Name, Source: c.tool.Source, origin: c.offered.origin, definitions: distinct(c.definitions)}
		for _, definition := range change.definitions {
			if !slices.Contains(known, definition) {
				change.Diff += udiff.Unified("pinned", "now", known[0], definition)
			}
		}
		if change.Diff != "" {
			changes = append(changes, change)
		}
	}
	return changes, nil
}

func distinct(texts []string) []string { return slices.Compact(slices.Sorted(slices.Values(texts))) }

func (p pins) update(ctx context.Context, change func(pinned)) (pinned, error) {
	return store.Update(ctx, p.store, p.key, func(accepted *pinned, found bool) (time.Duration, error) {
		if !found {
			*accepted = pinned{}
		}
		change(*accepted)
		return 0, nil
	})
}

// Accept pins the tools as the changes show them. Other nodes follow when the site's epoch changes.
func (s *Cache) Accept(ctx context.Context, changes []Change) error {
	_, err := s.pins.update(ctx, func(accepted pinned) {
		for _, change := range changes {
			accepted[change.origin] = change.definitions
		}
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.version++
	return err
}
