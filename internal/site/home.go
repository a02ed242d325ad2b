package site

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"
	"golang.org/x/sync/singleflight"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/safe"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

// HostQuery is where a request says that its site is. A client chose the host, so WordPress must confirm it.
type HostQuery struct {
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

	WordPress wordpress.Client
	Address   policy.Address // of the client
	Path      string         // of the endpoint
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

// SameDomain reports whether two addresses have one host name, with or without www.
func SameDomain(a, b *url.URL) bool {
	return strings.TrimPrefix(a.Hostname(), "www.") == strings.TrimPrefix(b.Hostname(), "www.")
}

// ConfirmHost gives the URL of the site that WordPress calls its home, if that is the one asked for.
func (n *Node) ConfirmHost(ctx context.Context, query HostQuery) (string, error) {
	if len(query.Host) > MaxHost || len(query.Folder) > maxFolder {
		return "", fault.WrongHost.Errorf("This host or folder is too long to be a site's.")
	}
	key := BareHost(query.Host) + query.Folder
	if value, ok := n.homes.confirmed.Load(key); ok && !query.Fresh {
		if known, _ := value.(home); time.Since(known.Checked) < reconfirmAge {
			return known.URL, nil
		}
	}
	if refused, ok := n.homes.refused.Get(key); ok && !query.Fresh && time.Now().Before(refused.until) {
		return "", refused.err
	}
	value, err, _ := n.homes.asking.Do(key, safe.Flight(func() (string, error) { return n.confirm(context.WithoutCancel(ctx), key, query) }))
	siteURL, _ := value.(string)
	return siteURL, err
}

// ForgetRefusedHosts is for a new configuration, which may have mended what kept WordPress from confirming them.
func (n *Node) ForgetRefusedHosts() { n.homes.refused.Purge() }

// confirm takes the answer from the store or from WordPress. An old answer stands while WordPress is down.
func (n *Node) confirm(ctx context.Context, key string, query HostQuery) (string, error) {
	stored := store.Key{Kind: homeKind, ID: key}
	known, err := store.LoadOr[home](ctx, n.Store, stored, nil)
	if err != nil {
		return n.confirmWithoutStore(ctx, key, query, err)
	}
	if query.Fresh || time.Since(known.Checked) >= reconfirmAge {
		// A WordPress whose home is http answers in whichever scheme it is asked, and the other one is another site,
		// with nobody signed in. So only a client's request over HTTPS changes the scheme, and nothing changes it back.
		if scheme, _, isKnown := strings.Cut(known.URL, "://"); isKnown && (query.Guessed || scheme == "https") {
			query.Scheme = scheme
		}
		siteURL, err := n.askWithinBudget(ctx, query, known.URL != "")
		switch {
		case err == nil:
			known = home{URL: siteURL, Checked: time.Now()}
			// A full store must not keep the operator from the site. It is saved at the next confirmation.
			_ = store.Save(ctx, n.Store, stored, known, 0)
		case fault.Is(err, fault.WrongHost):
			n.homes.confirmed.Delete(key)
			n.homes.refused.Add(key, home{err: err, until: time.Now().Add(aliasStands)})
			if known.URL != "" {
				_ = n.Store.Delete(ctx, stored) // If it stays, it is found wrong again.
			}
			return "", err
		case known.URL != "":
			known.Checked = time.Now()
		default:
			if !fault.Is(err, fault.LockedOut) {
				n.homes.refused.Add(key, home{err: err, until: time.Now().Add(faultStands)})
			}
			return "", err
		}
	}
	n.homes.confirmed.Store(key, known)
	n.homes.refused.Remove(key)
	return known.URL, nil
}

// confirmWithoutStore lets a command find a site, to pause it, while the store is down.
func (n *Node) confirmWithoutStore(ctx context.Context, key string, query HostQuery, down error) (string, error) {
	if value, ok := n.homes.confirmed.Load(key); ok {
		known, _ := value.(home)
		return known.URL, nil
	}
	if !query.Fresh {
		return "", down
	}
	return askHome(ctx, query)
}

func (n *Node) askWithinBudget(ctx context.Context, query HostQuery, known bool) (string, error) {
	// A client can make up folders on a host that the operator named.
	if known || query.Fresh || query.Folder == "" && query.Named() {
		return askHome(ctx, query)
	}
	budget := []ratelimit.Counter{{Name: "ip " + query.Address.Bucket(), Limit: hostMisses}}
	wait, err := n.Limiter.Locked(ctx, "", budget)
	if err != nil {
		return "", err
	}
	if wait > 0 {
		return "", fault.LockedOut.Errorf("This address has asked for too many hosts that are not sites here. Try again in a minute.").After(wait)
	}
	if err := n.homes.slots.Acquire(ctx); err != nil {
		return "", err
	}
	release := sync.OnceFunc(n.homes.slots.Release)
	defer release()
	defer time.AfterFunc(slotLease, safe.Func(release)).Stop()
	siteURL, err := askHome(ctx, query)
	if err != nil {
		_, _, _ = n.Limiter.Fail(ctx, "", budget) // The request is refused either way.
	}
	return siteURL, err
}

// homeAt asks the WordPress that the transport leads to for its home, and for the address of its own files.
func homeAt(ctx context.Context, client wordpress.Client, transport http.RoundTripper, at url.URL) (home, files *url.URL, err error) {
	client.Transport, client.Slots, client.Home = transport, wordpress.NewSlots(1), &at
	index, err := client.Index(ctx)
	if err != nil {
		return nil, nil, err
	}
	canonical, err := CanonicalURL(index.Home)
	if err != nil {
		return nil, nil, fault.NotJSON.Errorf("The REST index names no home address.").Because(err)
	}
	installed, _ := CanonicalURL(index.URL) // It only serves a message.
	home, _ = url.Parse(canonical)
	files, _ = url.Parse(installed)
	return home, files, nil
}

func askHome(ctx context.Context, query HostQuery) (string, error) {
	began := time.Now()
	found, files, err := homeAt(ctx, query.WordPress, query.WordPress.Transport, url.URL{Scheme: query.Scheme, Host: query.Host, Path: query.Folder})
	switch {
	case fault.Is(err, fault.Redirected):
		// A network redirects a host that it does not know.
		return "", fault.WrongHost.Errorf("%s is not the address of a site here. %s", query.Host, err)
	case fault.Is(err, fault.Maintenance):
		return "", err
	case err != nil:
		return "", fmt.Errorf("The gateway could not confirm the site's address. %w If WordPress is in a subdirectory or hides its REST index, the operator must set `url`.", err) //nolint:staticcheck,revive // Words for a client.
	}
	if BareHost(found.Host) != BareHost(query.Host) && BareHost(files.Host) == BareHost(query.Host) && !SameDomain(found, files) {
		return "", fault.WrongHost.Errorf("WordPress is installed here, and calls %s its home, as a headless site does. The operator must set `url %s://%s` to serve agents here.",
			found, files.Scheme, files.Host+query.Folder)
	}
	if BareHost(found.Host) != BareHost(query.Host) || query.Folder != "" && found.Path != query.Folder {
		folder := ""
		if query.Folder != "" {
			folder = found.Path
		}
		return "", fault.WrongHost.Errorf("%s is not this site's address. Its endpoint is %s://%s%s. If that address is served elsewhere, the operator must set `url`.",
			query.Host+query.Folder, found.Scheme, found.Host, EndpointPath(folder, query.Path))
	}
	// The same WordPress answers about as fast again. One that takes much longer is another, which must not hold this one up.
	ctx, cancel := context.WithTimeout(ctx, slotLease+10*time.Since(began))
	defer cancel()
	if !query.Named() && mirrors(ctx, query, found.Hostname()) {
		return "", fault.WrongHost.Errorf("WordPress takes any host for its home, so it cannot confirm %s. The operator must set `url`, or name the host in the site block.", query.Host)
	}
	return found.String(), nil
}

// mirrors reports whether WordPress would confirm anything. Some wp-config.php files build the home from HTTP_HOST,
// which has the port, or from SERVER_NAME, which has not.
func mirrors(ctx context.Context, query HostQuery, name string) bool {
	ask := func(transport http.RoundTripper, host string) *url.URL {
		found, _, _ := homeAt(ctx, query.WordPress, transport, url.URL{Scheme: query.Scheme, Host: host, Path: query.Folder})
		return cmp.Or(found, new(url.URL))
	}
	otherPort := net.JoinHostPort(name, "1")
	if ask(query.WordPress.Transport, otherPort).Host == otherPort {
		return true
	}
	// A sibling's name leads into the same wildcard block.
	sibling := "wpmcp-no-such-site"
	if _, domain, dotted := strings.Cut(name, "."); dotted {
		sibling += "." + domain
	}
	return ask(query.Via(sibling), sibling).Hostname() == sibling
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

func (h *homes) forget(site string) {
	for key, value := range h.confirmed.Range {
		if known, _ := value.(home); known.URL == site {
			h.confirmed.Delete(key)
		}
	}
}

func (n *Node) forgetHome(ctx context.Context, site string) error {
	n.homes.forget(site)
	return n.Store.Scan(ctx, "", homeKind, func(id string, value []byte) error {
		if !strings.Contains(string(value), strconv.Quote(site)) {
			return nil
		}
		return n.Store.Delete(ctx, store.Key{Kind: homeKind, ID: id})
	})
}
