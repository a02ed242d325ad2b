package site

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"
	"golang.org/x/time/rate"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/jobs"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/notify"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

// Node is all that one process holds for one store, with the register of its sites. It outlives reloads.
type Node struct {
	Store    store.Store
	Keys     *keyring.Ring
	Limiter  ratelimit.Limiter
	Trail    *audit.Trail
	Notifier *notify.Notifier

	Jobs       *jobs.Runner
	homes      *homes
	sites      sync.Map // by URL, to *Site
	noSite     *Site
	Complaints rate.Sometimes // an outage is logged once a second, not once a request

	// What the node knows of its store's health, and what it keeps outside the store.
	local        localFile
	storingHold  sync.Mutex
	up, trusted  atomic.Bool // see StoreUp and ready
	founding     singleflight.Group
	missChecks   *rate.Limiter
	secretLoader atomic.Pointer[func() error]

	users  atomic.Int64
	closed sync.Once
}

// ErrNoSite means that the running configuration serves no such site.
var ErrNoSite = errors.New("no wordpress_mcp directive serves this site")

// NoSite is ErrNoSite in other words. The precision leaves its own out.
func NoSite(words string) error { return fmt.Errorf("%s%.0w", words, ErrNoSite) }

// NewNode makes a node with one user, who must Release it. It does no I/O.
func NewNode(s store.Store, limiter ratelimit.Limiter) *Node {
	keys := keyring.New(s)
	n := &Node{Store: s, Keys: keys, Limiter: limiter, Trail: audit.New(s, keys), Jobs: jobs.NewRunner(s, keys), homes: newHomes()}
	n.Notifier = notify.New(s, n.Trail)
	n.Complaints.Interval = time.Second
	n.missChecks = rate.NewLimiter(rate.Every(missCheckEvery), 1)
	n.local.state.Store(new(localState))
	n.users.Store(1)
	n.noSite = &Site{Node: n}
	return n
}

// NoSite stands for the gateway as a whole, in a request whose site is not known.
func (n *Node) NoSite() *Site { return n.noSite }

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
		n.Jobs.Close()
		n.Notifier.Close()
		n.Trail.Close()
		n.Limiter.Close()
		_ = n.Store.Close() // All that was written is durable already.
	})
}

// Forget drops all that the node has cached from the store, after an import or a loss. Each Site stays, since requests
// under way hold it, and learn of a pause or a revocation through it.
func (n *Node) Forget() {
	n.homes.confirmed.Clear()
	for _, value := range n.sites.Range {
		state, _ := value.(*Site)
		state.snapshot.Store(&Snapshot{hold: outdated})
		state.forget()
	}
}

// idleFor is how long a site's state stays in memory after its last request.
const idleFor = time.Hour

// Sweep frees what the node holds for sites and credentials that are no longer in use.
func (n *Node) Sweep(now time.Time) {
	for url, value := range n.sites.Range {
		state, _ := value.(*Site)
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

// SetSiteStorage bounds what each site may keep, apart from its records.
func (n *Node) SetSiteStorage(bytes int64) {
	n.Store.SetBudget(store.Budget{Bytes: bytes, Reclaim: n.reclaim})
}

func (n *Node) reclaim(ctx context.Context, url, user string, bytes int64) bool {
	state := n.opened(url)
	return state != nil && new(state.History()).Reclaim(ctx, user, bytes)
}
