package gateway

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/jobs"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

// Node is all that one process holds for one store. It outlives reloads.
type Node struct {
	Store   store.Store
	Keys    *keyring.Ring
	Limiter ratelimit.Limiter
	Trail   *audit.Trail

	jobs       *jobs.Runner
	homes      *homes
	sites      sync.Map // by URL, to *siteState
	locator    atomic.Pointer[Locator]
	complaints rate.Sometimes // an outage is logged once a second, not once a request

	storeWatch

	users  atomic.Int64
	closed sync.Once
}

// Locator finds a site by its URL under the running configuration, for work that no client's request carries.
type Locator func(ctx context.Context, url string) (*Site, error)

// ErrNoSite means that the running configuration serves no such site.
var ErrNoSite = errors.New("no wordpress_mcp directive serves this site")

// NewNode makes a node with one user, who must Release it. It does no I/O.
func NewNode(s store.Store, limiter ratelimit.Limiter) *Node {
	keys := keyring.New(s)
	n := &Node{Store: s, Keys: keys, Limiter: limiter, Trail: audit.New(s, keys), jobs: jobs.NewRunner(s, keys), homes: newHomes()}
	n.complaints.Interval = time.Second
	n.missChecks = rate.NewLimiter(rate.Every(missCheckEvery), 1)
	n.local.state.Store(new(localState))
	n.users.Store(1)
	return n
}

// Retain adds a user: a configuration, a request or a job. It fails once the last one has gone.
func (n *Node) Retain() bool {
	for users := n.users.Load(); users > 0; users = n.users.Load() {
		if n.users.CompareAndSwap(users, users+1) {
			return true
		}
	}
	return false
}

// Release takes a user away. The last one closes the node.
func (n *Node) Release() {
	if n.users.Add(-1) == 0 {
		n.Close()
	}
}

// Close stops jobs, stores the records that are waiting, and closes the store.
func (n *Node) Close() {
	n.closed.Do(func() {
		n.jobs.Close()
		n.Trail.Close()
		n.Limiter.Close()
		_ = n.Store.Close() // All that was written is durable already.
	})
}

// SetLocator names the running configuration's Locator.
func (n *Node) SetLocator(locate Locator) { n.locator.Store(&locate) }

// Locate finds a site by its URL.
func (n *Node) Locate(ctx context.Context, url string) (*Site, error) {
	if locate := n.locator.Load(); locate != nil {
		return (*locate)(ctx, url)
	}
	return nil, ErrNoSite
}

// Forget drops all that the node has cached from the store, after an import or a loss.
func (n *Node) Forget() {
	n.sites.Clear()
	n.homes.confirmed.Clear()
}

// idleFor is how long a site's state stays in memory after its last request.
const idleFor = time.Hour

// Sweep frees what the node holds for sites and credentials that are no longer in use.
func (n *Node) Sweep(now time.Time) {
	for url, value := range n.sites.Range {
		state, _ := value.(*siteState)
		if state.used.Swap(false) {
			state.lastUsed = now
		}
		if now.Sub(state.lastUsed) > idleFor {
			n.sites.Delete(url)
		}
		state.credentials.Sweep(now)
		state.memo.Sweep()
	}
}
