package gateway

import (
	"context"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"net/http"
	"net/url"
	"path"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memo"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Site is a site as one request, job or command meets it. One goroutine uses it.
type Site struct {
	*Node
	Config *Config

	URL         string           // public, with no trailing slash
	WordPress   wordpress.Client // anonymous
	Connections tokens.Keeper

	RequestID string
	Address   policy.Address
	Caller    *tokens.Caller // nil until a credential has passed

	folder       string // that the endpoint is under
	state        *siteState
	seen         *snapshot // the switches that Caller was let in under
	barred       error     // why Caller is no longer let in, which holds for the rest of a batch
	authenticate func(context.Context, *tokens.Knock) (*tokens.Caller, error)
}

// siteState is what a node keeps of a site between requests.
type siteState struct {
	home        *url.URL
	origin      string
	snapshot    atomic.Pointer[snapshot]
	slots       *wordpress.Slots
	credentials *tokens.Cache
	memo        memo.Cache
	shelves     sync.Map // by *sources.Config, to *heldShelf: around a reload there are two

	strangers, callers *rate.Limiter // budgets for records of refusals

	used     atomic.Bool
	lastUsed time.Time // Sweep's own
}

// NewRequestID makes the id that joins a reply to its records.
func NewRequestID() string {
	var id [8]byte
	binary.BigEndian.PutUint64(id[:], rand.Uint64()) //nolint:gosec // An id for logs, which is no secret.
	return hex.EncodeToString(id[:])
}

// NewSite starts a request's Site. It has no URL until Open succeeds, but can Refuse.
func (n *Node) NewSite(config *Config, transport http.RoundTripper, address policy.Address) *Site {
	return &Site{
		Node: n, Config: config, Address: address, RequestID: NewRequestID(),
		WordPress: wordpress.Client{Transport: transport, Timeout: config.Timeout},
	}
}

// Open settles which site this is. siteURL is as CanonicalURL gives it.
func (s *Site) Open(siteURL string) error {
	value, ok := s.sites.Load(siteURL)
	if !ok {
		home, err := url.Parse(siteURL)
		if err != nil {
			return err
		}
		value, _ = s.sites.LoadOrStore(siteURL, &siteState{
			home: home, origin: home.Scheme + "://" + home.Host, credentials: tokens.NewCache(), slots: wordpress.NewSlots(s.Config.Concurrency),
			strangers: newRefusalBudget(), callers: newRefusalBudget(),
		})
	}
	s.URL = siteURL
	s.state, _ = value.(*siteState)
	s.state.used.Store(true)
	s.folder = s.state.home.Path
	s.WordPress.Home, s.WordPress.Slots = s.state.home, s.state.slots.Resized(s.Config.Concurrency)
	s.Connections = tokens.Keeper{
		Site: siteURL, Store: s.Store, Keys: s.Keys, Limiter: s.Limiter, WordPress: s.WordPress,
		Cache: s.state.credentials, Announce: s.announce, Withheld: s.withheld, Missing: s.explainMiss,
	}
	return nil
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
func (s *Site) Origin() string { return s.state.origin }

// EndpointPath is the path of the site's endpoint.
func (s *Site) EndpointPath() string { return EndpointPath(s.folder, s.Config.Path) }

// Endpoint is the URL that clients are given.
func (s *Site) Endpoint() string { return s.state.origin + s.EndpointPath() }

// Tools is the site as tools know it.
func (s *Site) Tools() tools.Site {
	return tools.Site{History: change.History{URL: s.URL, Store: s.Store, Keys: s.Keys, Memo: &s.state.memo}, Fetcher: s.Config.Fetcher, Privacy: s.Config.Privacy}
}
