// Package site holds what outlives a request: an Endpoint is one directive's policy, a Site is the state that all
// requests to one site share, and a Node has the store and the register of sites.
package site

import (
	"fmt"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Site is what a node keeps of a site between requests, whichever endpoint they come to.
type Site struct {
	*Node

	URL string // public, with no trailing slash

	Home         *url.URL
	origin       string
	snapshot     atomic.Pointer[Snapshot]
	Slots        *wordpress.Slots
	Layout       wordpress.Layout
	credentials  *tokens.Cache
	memo         memo.Cache
	pluginCaches sync.Map // by *sources.Config, to *pluginCache: around a reload there are two

	strangers, callers *rate.Limiter // budgets for records of refusals

	network atomic.Bool // see OfNetwork

	used     atomic.Bool
	lastUsed time.Time // Sweep's own
}

// siteKind is that of the few values that describe a site as a whole.
const siteKind = "site"

// OpenSite gives the site with a URL, which is as CanonicalURL gives it.
func (n *Node) OpenSite(siteURL string) (*Site, error) {
	opened := n.opened(siteURL)
	if opened == nil {
		home, err := url.Parse(siteURL)
		if err != nil {
			return nil, err
		}
		value, _ := n.sites.LoadOrStore(siteURL, &Site{
			Node: n, URL: siteURL, Home: home, origin: home.Scheme + "://" + home.Host, credentials: tokens.NewCache(), Slots: wordpress.NewSlots(1),
			strangers: newRefusalBudget(), callers: newRefusalBudget(),
		})
		opened, _ = value.(*Site)
	}
	opened.used.Store(true)
	return opened, nil
}

// Manager manages the site's connections, and asks WordPress about them through the client.
func (s *Site) Manager(wp wordpress.Client) tokens.Manager {
	return tokens.Manager{
		Site: s.URL, Store: s.Store, Keys: s.Keys, Limiter: s.Limiter, WordPress: wp,
		Cache: s.credentials, Announce: s.Announce, Withheld: s.withheld, Missing: s.explainMiss, Recognize: s.Recognize,
	}
}

// History holds the site's undo copies.
func (s *Site) History() change.History {
	return change.History{URL: s.URL, Store: s.Store, Keys: s.Keys, Memo: &s.memo}
}

// Approvals holds the site's requests for approval.
func (s *Site) Approvals() approvals.Book {
	return approvals.Book{Site: s.URL, Store: s.Store, Keys: s.Keys, Now: time.Now}
}

// newRefusalBudget bounds a site's single records of refusals that no quota limits, such as failed sign-ins from many
// addresses, or bad JSON. Past it they are summed.
func newRefusalBudget() *rate.Limiter { return rate.NewLimiter(rate.Every(100*time.Millisecond), 500) }

// MayRecord reports whether a refusal gets a record of its own. Those of strangers cannot use up the budget of callers.
func (s *Site) MayRecord(authenticated bool) bool {
	if authenticated {
		return s.callers.Allow()
	}
	return s.URL != "" && s.strangers.Allow()
}

// CanonicalURL gives the one spelling of a site's URL.
func CanonicalURL(text string) (string, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || u.User != nil || u.RawQuery != "" || u.Fragment != "" {
		return "", fmt.Errorf("%q is not a site's URL: write it like https://example.com or https://example.com/blog", text)
	}
	host := strings.ToLower(u.Host)
	if u.Scheme == "https" && u.Port() == "443" || u.Scheme == "http" && u.Port() == "80" {
		host = strings.TrimSuffix(host, ":"+u.Port())
	}
	return (&url.URL{Scheme: u.Scheme, Host: host, Path: strings.TrimSuffix(path.Clean("/"+u.Path), "/")}).String(), nil
}

// EndpointPath is where the endpoint is for a site in the folder, which is "" at the root.
func EndpointPath(folder, endpoint string) string {
	if strings.HasPrefix(endpoint, folder+"/") {
		return endpoint
	}
	return folder + endpoint
}

// Origin is the site's scheme and host.
func (s *Site) Origin() string { return s.origin }
