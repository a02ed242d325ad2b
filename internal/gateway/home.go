package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Claim is where a request says that its site is. A client chose the host, so WordPress must confirm it.
type Claim struct {
	Scheme, Host string
	Folder       string // from `url`; the site must then be in exactly this one
	// Named reports whether the operator wrote this very host and port as the site block's address.
	Named func() bool
	// Via gives the way to WordPress that a request for another host would take.
	Via func(host string) http.RoundTripper
	// Fresh asks WordPress even if it has answered before.
	Fresh bool
	// Guessed means that Scheme is what a person typed, so a site that is known keeps its own.
	Guessed bool
}

const (
	homeKind     = "home"
	reconfirmAge = time.Hour
	aliasStands  = time.Minute
	faultStands  = time.Second
	// A flood of made-up hosts has few slots of its own, and each address a small budget of misses.
	confirmsAtOnce = 4
	maxRefusedHost = 4096
	// slotLease is how long a site that is slow to confirm may keep others from one of those slots.
	slotLease = 2 * time.Second
	maxFolder = 255
)

// MaxHost is the length of the longest DNS name, with a port.
const MaxHost = 253 + len(":65535")

var hostMisses = ratelimit.Limit{Count: 20, Window: time.Minute}

// home is WordPress's answer about a host.
type home struct {
	URL     string    `json:"url"`
	Checked time.Time `json:"checked"`

	err   error
	until time.Time // of err
}

// homes holds the answers. Only a host that WordPress confirmed is stored, or held without bound.
type homes struct {
	confirmed sync.Map // by host and folder, to home
	refused   *lru.Cache[string, home]
	asking    singleflight.Group
	slots     *wordpress.Slots
}

func newHomes() *homes {
	refused, _ := lru.New[string, home](maxRefusedHost) // It fails only for a size below 1.
	return &homes{refused: refused, slots: wordpress.NewSlots(confirmsAtOnce)}
}

// BareHost folds case and drops a default port, so that the two schemes of a host are one site.
func BareHost(host string) string {
	return strings.TrimSuffix(strings.TrimSuffix(strings.ToLower(host), ":443"), ":80")
}

// OpenClaimed opens the site that WordPress calls its home, if that is the claimed one.
func (s *Site) OpenClaimed(ctx context.Context, claim Claim) error {
	siteURL, err := s.homeOf(ctx, claim)
	if err == nil {
		err = s.Open(siteURL)
	}
	s.folder = claim.Folder
	return err
}

func (s *Site) homeOf(ctx context.Context, claim Claim) (string, error) {
	if len(claim.Host) > MaxHost || len(claim.Folder) > maxFolder {
		return "", notThisHost("This host or folder is too long to be a site's.")
	}
	key := BareHost(claim.Host) + claim.Folder
	if value, ok := s.homes.confirmed.Load(key); ok && !claim.Fresh {
		if known, _ := value.(home); time.Since(known.Checked) < reconfirmAge {
			return known.URL, nil
		}
	}
	if refused, ok := s.homes.refused.Get(key); ok && !claim.Fresh && time.Now().Before(refused.until) {
		return "", refused.err
	}
	value, err, _ := s.homes.asking.Do(key, safe.Flight(func() (string, error) { return s.confirm(context.WithoutCancel(ctx), key, claim) }))
	siteURL, _ := value.(string)
	return siteURL, err
}

// confirm takes the answer from the store or from WordPress. An old answer stands while WordPress is down.
func (s *Site) confirm(ctx context.Context, key string, claim Claim) (string, error) {
	stored := store.Key{Kind: homeKind, ID: key}
	known, err := store.Load[home](ctx, s.Store, stored)
	if err != nil && !errors.Is(err, store.ErrNotFound) {
		return s.confirmWithoutStore(ctx, key, claim, err)
	}
	if claim.Fresh || time.Since(known.Checked) >= reconfirmAge {
		// A WordPress whose home is http answers in whichever scheme it is asked, and the other one is another site,
		// with nobody signed in. So only a client's request over HTTPS changes the scheme, and nothing changes it back.
		if scheme, _, isKnown := strings.Cut(known.URL, "://"); isKnown && (claim.Guessed || scheme == "https") {
			claim.Scheme = scheme
		}
		siteURL, err := s.askWithinBudget(ctx, claim, known.URL != "")
		_, refused := errors.AsType[*mcp.Error](err)
		switch {
		case err == nil:
			known = home{URL: siteURL, Checked: time.Now()}
			// A full store must not keep the operator from the site. It is saved at the next confirmation.
			_ = store.Save(ctx, s.Store, stored, known, 0)
		case IsAlias(err):
			s.homes.confirmed.Delete(key)
			s.homes.refused.Add(key, home{err: err, until: time.Now().Add(aliasStands)})
			if known.URL != "" {
				_ = s.Store.Delete(ctx, stored) // If it stays, it is found wrong again.
			}
			return "", err
		case known.URL != "":
			known.Checked = time.Now()
		default:
			if !refused {
				s.homes.refused.Add(key, home{err: err, until: time.Now().Add(faultStands)})
			}
			return "", err
		}
	}
	s.homes.confirmed.Store(key, known)
	s.homes.refused.Remove(key)
	return known.URL, nil
}

// confirmWithoutStore lets a command find a site, to pause it, while the store is down.
func (s *Site) confirmWithoutStore(ctx context.Context, key string, claim Claim, down error) (string, error) {
	if value, ok := s.homes.confirmed.Load(key); ok {
		known, _ := value.(home)
		return known.URL, nil
	}
	if !claim.Fresh {
		return "", down
	}
	return s.askHome(ctx, claim)
}

func (s *Site) askWithinBudget(ctx context.Context, claim Claim, known bool) (string, error) {
	// A client can make up folders on a host that the operator named.
	if known || claim.Fresh || claim.Folder == "" && claim.Named() {
		return s.askHome(ctx, claim)
	}
	budget := []ratelimit.Counter{{Name: "ip " + s.Address.Bucket(), Limit: hostMisses}}
	wait, err := s.Limiter.Locked(ctx, "", budget)
	if err != nil {
		return "", err
	}
	if wait > 0 {
		refusal := mcp.Refusal(http.StatusTooManyRequests, tokens.ReasonLockedOut, "This address has asked for too many hosts that are not sites here. Try again in a minute.")
		refusal.Data.RetryAfter = tokens.Seconds(wait)
		return "", refusal
	}
	if err := s.homes.slots.Acquire(ctx); err != nil {
		return "", err
	}
	release := sync.OnceFunc(s.homes.slots.Release)
	defer release()
	defer time.AfterFunc(slotLease, safe.Func(release)).Stop()
	siteURL, err := s.askHome(ctx, claim)
	if err != nil {
		_, _, _ = s.Limiter.Fail(ctx, "", budget) // The request is refused either way.
	}
	return siteURL, err
}

// homeAt asks the WordPress that the transport leads to for its home.
func (s *Site) homeAt(ctx context.Context, transport http.RoundTripper, at url.URL) (*url.URL, error) {
	client := s.WordPress
	client.Transport, client.Slots, client.Home = transport, wordpress.NewSlots(1), &at
	index, err := client.Index(ctx)
	if err != nil {
		return nil, err
	}
	canonical, err := CanonicalURL(index.Home)
	if err != nil {
		return nil, &wordpress.Fault{Cause: wordpress.NotJSON, Message: "The REST index names no home address.", Err: err}
	}
	return url.Parse(canonical)
}

func (s *Site) askHome(ctx context.Context, claim Claim) (string, error) {
	began := time.Now()
	found, err := s.homeAt(ctx, s.WordPress.Transport, url.URL{Scheme: claim.Scheme, Host: claim.Host, Path: claim.Folder})
	if fault, ok := errors.AsType[*wordpress.Fault](err); ok && fault.Cause == wordpress.Redirected {
		// A network redirects a host that it does not know.
		return "", notThisHost("%s is not the address of a site here. %s", claim.Host, fault.Message)
	} else if err != nil {
		return "", fmt.Errorf("The gateway could not confirm the site's address. %w If WordPress is in a subdirectory or hides its REST index, the operator must set `url`.", err) //nolint:staticcheck,revive // Words for a client.
	}
	if BareHost(found.Host) != BareHost(claim.Host) || claim.Folder != "" && found.Path != claim.Folder {
		folder := ""
		if claim.Folder != "" {
			folder = found.Path
		}
		return "", notThisHost("%s is not this site's address. Its endpoint is %s://%s%s.", claim.Host+claim.Folder, found.Scheme, found.Host, EndpointPath(folder, s.Config.Path))
	}
	// The same WordPress answers about as fast again. One that takes much longer is another, which must not hold this one up.
	ctx, cancel := context.WithTimeout(ctx, slotLease+10*time.Since(began))
	defer cancel()
	if !claim.Named() && s.mirrors(ctx, claim, found.Hostname()) {
		return "", notThisHost("WordPress takes any host for its home, so it cannot confirm %s. The operator must set `url`, or name the host in the site block.", claim.Host)
	}
	return found.String(), nil
}

// mirrors reports whether WordPress would confirm anything. Some wp-config.php files build the home from HTTP_HOST,
// which has the port, or from SERVER_NAME, which has not.
func (s *Site) mirrors(ctx context.Context, claim Claim, name string) bool {
	ask := func(transport http.RoundTripper, host string) *url.URL {
		found, _ := s.homeAt(ctx, transport, url.URL{Scheme: claim.Scheme, Host: host, Path: claim.Folder})
		return cmp.Or(found, new(url.URL))
	}
	otherPort := net.JoinHostPort(name, "1")
	if ask(s.WordPress.Transport, otherPort).Host == otherPort {
		return true
	}
	// A sibling's name leads into the same wildcard block.
	sibling := "wpmcp-no-such-site"
	if _, domain, dotted := strings.Cut(name, "."); dotted {
		sibling += "." + domain
	}
	return ask(claim.Via(sibling), sibling).Hostname() == sibling
}

func notThisHost(format string, args ...any) *mcp.Error {
	return mcp.Refusal(http.StatusNotFound, "wrong_host", fmt.Sprintf(format, args...))
}

// KnownSites lists the sites whose address WordPress has confirmed.
func (n *Node) KnownSites(ctx context.Context) ([]string, error) {
	known, err := store.List[home](ctx, n.Store, "", homeKind)
	urls := make([]string, len(known))
	for i, h := range known {
		urls[i] = h.URL
	}
	return urls, err
}

// IsAlias reports whether the error says that a host is not a site's address.
func IsAlias(err error) bool {
	refusal, ok := errors.AsType[*mcp.Error](err)
	return ok && refusal.Status == http.StatusNotFound
}
