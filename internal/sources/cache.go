package sources

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

const (
	// patience is how long requests wait for a source's first answer, so that a dead one holds up the rest only once.
	// Clients give up on a list after about 10 s. A call or a command can wait longer.
	patience     = 5 * time.Second
	longPatience = 30 * time.Second
	loadTimeout  = 5 * time.Minute
	firstRetry   = 5 * time.Second // doubles, up to the refresh interval
)

// Operator is the audience of commands. It sees what any other audience has been shown.
const Operator = "\noperator"

// Viewer is whoever needs the catalogue. Its credential is used if a source has to be asked.
type Viewer struct {
	// Audience groups callers to whom a server lists the same tools: those with the same roles.
	Audience string
	Epoch    string // changes when the operator accepts a tool, on any node
	// SignIn returns a client for background work, and the name of its credential.
	SignIn func() (wordpress.Client, string)
}

// asker is the caller in whose name a source is asked.
type asker struct {
	wp     wordpress.Client
	caller string
}

type source struct {
	name     string
	personal bool // what it lists depends on who asks
	list     func(context.Context, asker) (findings, error)
}

type listingKey struct {
	source   int
	audience string
}

// listing is what a source last gave.
type listing struct {
	findings
	failure  error
	failures int
	due      time.Time
	loading  chan struct{} // closed when the load ends; nil between loads
	waitFor  time.Time     // until when requests wait for the load
}

// Cache holds one site's plugin tools on one node, under one configuration.
type Cache struct {
	// Changed, if set, is told of a tool that differs from its pin, at least once. It must not wait.
	Changed func(Change)

	config  *Config
	pins    pins
	log     *zap.Logger
	sources []source

	mu       sync.Mutex
	listings map[listingKey]*listing
	views    map[string]*View // by audience
	version  int              // counts the changes to listings and pins
	loaded   chan struct{}    // closed, and replaced, when a load ends

	building sync.Mutex
}

// NewCache does no I/O. Sources are asked when a request first needs them, since they answer only a signed-in user.
func NewCache(config *Config, site string, s store.Store, log *zap.Logger) *Cache {
	cache := &Cache{
		config: config, pins: pins{s, store.Key{Site: site, Kind: "site", ID: "pins"}}, log: log.With(zap.String("site", site)),
		listings: map[listingKey]*listing{}, views: map[string]*View{}, loaded: make(chan struct{}),
	}
	if len(config.Abilities) > 0 {
		cache.sources = append(cache.sources, source{name: abilitiesSource, list: func(ctx context.Context, v asker) (findings, error) {
			return listAbilities(ctx, v.wp, config.Abilities)
		}})
	}
	if len(config.Routes) > 0 {
		cache.sources = append(cache.sources, source{name: "routes", list: func(ctx context.Context, v asker) (findings, error) {
			return listRoutes(ctx, v.wp, config.Routes)
		}})
	}
	for _, server := range config.Servers {
		p := newPeer(server)
		cache.sources = append(cache.sources, source{name: server.String(), personal: !server.shared(), list: func(ctx context.Context, v asker) (findings, error) {
			return p.list(ctx, v, config.Abilities)
		}})
	}
	return cache
}

func (s *Cache) key(source int, audience string) listingKey {
	// The operator borrows a credential or has none, so a refusal of that must not stand for everybody.
	if !s.sources[source].personal && audience != Operator {
		audience = ""
	}
	return listingKey{source, audience}
}

// View returns the catalogue as it is known, and has sources that are due asked in the background.
func (s *Cache) View(ctx context.Context, v Viewer) *View {
	due, pending := s.startRefresh(v.Audience)
	if len(due) > 0 {
		wp, caller := v.SignIn()
		for _, key := range due {
			safe.Go(func() { s.load(key, asker{wp, caller}) }) //nolint:contextcheck // It outlives the request.
		}
	}
	for _, l := range pending {
		select {
		case <-l.loading:
		case <-time.After(time.Until(l.waitFor)):
		case <-ctx.Done():
		}
	}
	if view := s.current(v); view != nil {
		return view
	}
	return s.rebuild(context.WithoutCancel(ctx), v)
}

// Find returns the tool with the name, or nil. Before it says so, it waits for sources that have not answered yet.
func (s *Cache) Find(ctx context.Context, v Viewer, name string) *tools.Tool {
	var deadline <-chan time.Time
	for {
		s.mu.Lock()
		loaded := s.loaded
		s.mu.Unlock()
		view := s.View(ctx, v)
		if tool := view.Catalogue.Find(name); tool != nil || !view.awaited {
			return tool
		}
		if deadline == nil {
			deadline = time.After(longPatience)
		}
		select {
		case <-loaded:
		case <-deadline:
			return nil
		case <-ctx.Done():
			return nil
		}
	}
}

// Expire makes every source due.
func (s *Cache) Expire() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, l := range s.listings {
		l.due = time.Time{}
	}
}

// startRefresh returns the listings that its caller must load, and copies of those that are worth waiting for.
func (s *Cache) startRefresh(audience string) (due []listingKey, pending []listing) {
	now := time.Now()
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range s.sources {
		key := s.key(i, audience)
		l := s.listings[key]
		if l == nil {
			l = &listing{waitFor: now.Add(patience), failure: errNoAnswer}
			s.listings[key] = l
		}
		if l.loading == nil && !now.Before(l.due) {
			l.loading, due = make(chan struct{}), append(due, key)
			if audience == Operator {
				l.waitFor = now.Add(longPatience)
			}
		}
		if l.loading != nil && now.Before(l.waitFor) {
			pending = append(pending, *l)
		}
	}
	return due, pending
}

var (
	errNoAnswer  = errors.New("it has not answered yet")
	errAnonymous = errors.New("it was asked with no credential, since the site has no connection; make a token, and look again")
)

func (s *Cache) load(key listingKey, v asker) {
	found, err := s.sources[key.source].ask(v)
	s.mu.Lock()
	defer s.mu.Unlock()
	l, wait := s.listings[key], s.config.Refresh
	if l.failure = err; err == nil {
		l.findings, l.failures = found, 0
	} else {
		// The tools stay, and a call of one says what is wrong. They go if the route has gone.
		if wordpress.Refused(err, "rest_no_route") {
			l.findings = findings{}
		}
		wait = min(wait, firstRetry<<min(l.failures, 16))
		if l.failures++; errors.Is(err, errAnonymous) {
			l.failures, wait = 0, 0
		}
	}
	close(l.loading)
	close(s.loaded)
	s.loaded = make(chan struct{})
	l.due, l.loading, l.waitFor = time.Now().Add(wait), nil, time.Time{}
	s.version++
}

func (src source) ask(v asker) (found findings, err error) {
	ctx, cancel := context.WithTimeout(context.Background(), loadTimeout)
	defer cancel()
	err = safe.Do(func() (err error) { found, err = src.list(ctx, v); return err })
	if err != nil && v.wp.Authorization == "" && !wordpress.Refused(err, "rest_no_route") {
		err = fmt.Errorf("%w (%w)", err, errAnonymous)
	}
	return found, err
}

// current returns the audience's view unless something has changed under it.
func (s *Cache) current(v Viewer) *View {
	s.mu.Lock()
	defer s.mu.Unlock()
	view := s.views[v.Audience]
	if view == nil || view.version != s.version || view.unverified || len(view.Changes) > 0 && view.epoch != v.Epoch {
		return nil
	}
	return view
}

func (s *Cache) rebuild(ctx context.Context, v Viewer) *View {
	s.building.Lock()
	defer s.building.Unlock()
	if view := s.current(v); view != nil {
		return view
	}
	found, version := s.gather(v.Audience)
	view := s.build(ctx, found)
	view.version, view.epoch, view.awaited = version, v.Epoch, found.awaited

	s.mu.Lock()
	earlier := s.views[v.Audience]
	s.views[v.Audience] = view
	s.mu.Unlock()
	for _, change := range view.Changes {
		if s.Changed != nil && (earlier == nil || !slices.ContainsFunc(earlier.Changes, func(c Change) bool { return c.Tool == change.Tool && c.Diff == change.Diff })) {
			s.Changed(change)
		}
	}
	for _, p := range view.Problems {
		if v.Audience != Operator && (earlier == nil || !slices.Contains(earlier.Problems, p)) {
			s.log.Warn("a plugin's tools need attention", zap.String("source", p.Source), zap.String("tool", p.Tool), zap.String("reason", p.Reason))
		}
	}
	return view
}

// gather joins the audience's listings. An ability that two sources give is taken from the first.
func (s *Cache) gather(audience string) (all findings, version int) {
	s.mu.Lock()
	defer s.mu.Unlock()
	givenBy := map[string]int{}
	for i, src := range s.sources {
		listings := s.seenBy(i, audience)
		for _, l := range listings {
			for _, o := range l.tools {
				if first, given := givenBy[o.origin]; !given || first == i {
					givenBy[o.origin], all.tools = i, append(all.tools, o)
				} else {
					all.keepTypes(o)
				}
			}
			all.listed = append(all.listed, l.listed...)
			all.problems = append(all.problems, slices.DeleteFunc(slices.Clone(l.problems), func(p Problem) bool {
				return slices.Contains(all.problems, p)
			})...)
		}
		if failure := listings[0].failure; failure != nil {
			all.note(src.name, "", "%v", failure)
			all.incomplete, all.awaited = true, all.awaited || errors.Is(failure, errNoAnswer)
		}
	}
	return all, s.version
}

// seenBy returns the audience's own listing of a source. The operator gets those of others as well if they may
// differ, and in place of one that was refused for want of a credential.
func (s *Cache) seenBy(source int, audience string) []*listing {
	own := s.listings[s.key(source, audience)]
	listings := []*listing{own}
	if audience != Operator || !s.sources[source].personal && own.failure == nil {
		return listings
	}
	for _, key := range slices.SortedFunc(maps.Keys(s.listings), func(a, b listingKey) int { return strings.Compare(a.audience, b.audience) }) {
		if key.source == source && key.audience != Operator {
			listings = append(listings, s.listings[key])
		}
	}
	if errors.Is(own.failure, errAnonymous) && len(listings) > 1 {
		return listings[1:]
	}
	return listings
}
