// Package gatewaytest runs the gateway for unit tests: on the embedded store, in front of WordPress in memory, and on the
// clock of testing/synctest. Sleeping there takes no real time, and synctest.Wait returns when all work is blocked.
package gatewaytest

import (
	"context"
	"net/http"
	"net/netip"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/zap"
	"go.uber.org/zap/zaptest"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fetch"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// The site, and two addresses: the only trusted one, from which agents call by default, and another.
const (
	URL      = "https://example.com"
	Endpoint = URL + "/mcp"
	Office   = "192.0.2.1"
	Cafe     = "198.51.100.1"
)

// Timeout is how long WordPress has for a request.
const Timeout = 30 * time.Second

// Gateway is one node that serves one site. It allows every tier, and has no quota.
type Gateway struct {
	WP   *wptest.Site
	Node *site.Node

	t      *testing.T
	config atomic.Pointer[site.Endpoint]
	budget *memory.Budget
	events events

	url        string
	openMember gateway.SiteOpener // of a hub
}

// Run runs a test with a new gateway, in parallel with others.
func Run(t *testing.T, test func(t *testing.T, g *Gateway)) {
	t.Helper()
	t.Parallel()
	synctest.Test(t, func(t *testing.T) { test(t, start(t)) })
}

func start(t *testing.T) *Gateway {
	g := &Gateway{t: t, url: URL, WP: wptest.New(URL), budget: memory.NewBudget(memory.DefaultLimit, 10*time.Second)}
	g.Node = site.NewNode(store.NewFile(filepath.Join(t.TempDir(), "store.db")), ratelimit.NewMemory())
	g.Node.Keys.SetSecrets("a secret that is long enough")
	g.Node.Trail.Configure(zap.NewNop(), 0, 0)
	g.config.Store(&site.Endpoint{
		Path: "/mcp", Capabilities: []string{"edit_posts"}, Allow: policy.All,
		Doors: tokens.Doors{
			Token: true, OAuth: true, AppPassword: true,
			IPLockout: ratelimit.Limit{Count: 100, Window: 5 * time.Minute}, UserLockout: ratelimit.Limit{Count: 5, Window: 10 * time.Minute},
		},
		Trusts:  func(address policy.Address, _ *tokens.Connection) bool { return address.String() == Office },
		MaxBody: 72 << 20, MaxChanges: 1000, Concurrency: 8, Timeout: Timeout, JobTimeout: 10 * time.Minute, Fetcher: fetch.New(nil),
		Plugins: site.PluginConfig{Sources: &sources.Config{Refresh: 5 * time.Minute}},
		Log:     zaptest.NewLogger(t), Observer: &g.events,
	})
	t.Cleanup(func() {
		g.Node.Release()
		time.Sleep(time.Hour) // The clock stops with the test, so let all that waits for it end.
	})
	return g
}

// open is the one place that makes what a request, a job or a command works on. Only a request has an address.
func (g *Gateway) open(ip string) *gateway.Request {
	address, _ := netip.ParseAddr(ip)
	req := gateway.NewRequest(g.Node, g.config.Load(), g.WP, policy.Address{IP: address})
	req.Directive, req.OpenMember = g, g.openMember
	if err := req.Open(g.url); err != nil {
		panic(err) // Tests give only URLs.
	}
	return req
}

// Page answers one of the gateway's paths.
type Page = func(*gateway.Request, http.ResponseWriter, *http.Request)

// Serve answers a request from an address, as the Caddy handler does.
func (g *Gateway) Serve(page Page, ip string, w http.ResponseWriter, r *http.Request) {
	account := g.budget.Open(g.url)
	defer account.Close()
	page(g.open(ip), w, r.WithContext(memory.With(r.Context(), account)))
}

// Operator is a command's request.
func (g *Gateway) Operator() *gateway.Request {
	req := g.open("")
	req.Actor = gateway.Operator
	return req
}

// Locate finds the one site, whatever the URL.
func (g *Gateway) Locate(context.Context, string) (*gateway.Request, error) { return g.Operator(), nil }

// Reopen implements gateway.Directive.
func (g *Gateway) Reopen(context.Context, *gateway.Request) (*gateway.Request, error) {
	return g.open(""), nil
}

// Person is the site as a user who has signed in to the console meets it.
func (g *Gateway) Person(user wptest.User) *gateway.Request {
	g.t.Helper()
	req, ctx := g.open(Office), g.t.Context()
	session := tokens.Connection{ID: tokens.NewID(), Door: tokens.DoorConsole, Name: "Console", Tiers: policy.All}
	session, err := req.Connections.Mint(ctx, tokens.Proof{Authorization: g.Basic(user).Authorization, Capabilities: []string{"read"}}, session)
	if err == nil {
		err = req.Resume(ctx, &tokens.Caller{Door: session.Door, ID: session.ID, Connection: &session, Tiers: session.Tiers})
	}
	g.Must(nil, err)
	return req
}

// Configure is a reload: later requests have the changed settings.
func (g *Gateway) Configure(change func(*site.Endpoint)) {
	config := *g.config.Load()
	config.Plugins.Sources = new(*config.Plugins.Sources)
	change(&config)
	g.config.Store(&config)
}

// Must requires that an operation succeeded, as in g.Must(admin.Resume(…)).
func (g *Gateway) Must(_ any, err error) {
	g.t.Helper()
	if err != nil {
		g.t.Fatal(err)
	}
}

// Records lists the newest of the site's records that pass the filter, the newest first.
func (g *Gateway) Records(filter audit.Filter) []audit.Record {
	g.t.Helper()
	g.Node.Trail.Flush()
	page, err := admin.ListRecords(g.t.Context(), g.Operator(), admin.RecordQuery{Filter: filter, Limit: audit.MaxPage})
	g.Must(nil, err)
	return page.Records
}

// Events lists the names of the events so far.
func (g *Gateway) Events() []string {
	g.events.mu.Lock()
	defer g.events.mu.Unlock()
	return slices.Clone(g.events.names)
}

type events struct {
	mu    sync.Mutex
	names []string
}

func (*events) Recorded(*audit.Record) {}

func (e *events) Emit(name string, _ map[string]string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	e.names = append(e.names, name)
}
