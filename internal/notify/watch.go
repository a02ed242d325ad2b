package notify

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

const (
	// maxChecks bounds the look-ups in the store that wait.
	maxChecks = 4096
	// maxWatched bounds the addresses, and the counts of refusals, that a node holds.
	maxWatched = 50_000

	// A network is an IPv4 /24 or an IPv6 /48.
	networkBits4, networkBits6 = 24, 48
	// maxNetworks is how many of a connection's are remembered, for networksKept after its last use.
	maxNetworks  = 256
	networksKept = 400 * 24 * time.Hour
	// networksPerHour bounds one connection's alerts. Networks past it are announced when they are used again later.
	networksPerHour = 10
	// recheckNetworks is how long a node trusts that the store knows an address.
	recheckNetworks = time.Hour

	// A burst is burstRefusals in burstWindow on one node, of one connection or of a site's strangers together.
	burstRefusals = 20
	burstWindow   = time.Minute
	burstQuiet    = 15 * time.Minute

	// setQuiet keeps a set that is staged in many calls from being posted after each.
	setQuiet = 15 * time.Minute
	// toolQuiet is how long all nodes keep quiet about a changed tool that one has announced.
	toolQuiet = 24 * time.Hour
	// storeQuiet keeps a store that comes and goes from being announced each time.
	storeQuiet = 5 * time.Minute
)

// watch is what a node holds to find events.
type watch struct {
	checks chan func(context.Context)

	addressesMu sync.RWMutex
	addresses   map[use]struct{}

	refusalsMu sync.Mutex
	refusals   map[use]*burst // with no ip
	swept      time.Time

	storeMu       sync.Mutex
	storeDown     bool // as last announced
	storeDownTold time.Time
}

type use struct {
	site, connection string
	ip               netip.Addr
}

// check has work that needs the store done in the background, in order. It reports whether there was room.
func (n *Notifier) check(do func(context.Context)) bool {
	select {
	case n.checks <- do:
		return true
	default:
		return false
	}
}

func (n *Notifier) runChecks() {
	recheck := time.NewTicker(recheckNetworks)
	defer recheck.Stop()
	for {
		select {
		case <-recheck.C:
			n.addressesMu.Lock()
			clear(n.addresses)
			n.addressesMu.Unlock()
		case do := <-n.checks:
			do(n.running)
		case <-n.running.Done():
			return
		}
	}
}

// once announces an event unless some node has done so for the same subject within quiet. If the store cannot say, it does.
func (n *Notifier) once(announce func(string, map[string]string), event, subject string, quiet time.Duration, data map[string]string) {
	key := store.Key{Kind: "announced", ID: fmt.Sprintf("%x", sha256.Sum256([]byte(event+"\n"+data["site"]+"\n"+subject)))}
	queued := n.check(func(ctx context.Context) {
		if first, err := n.store.Swap(ctx, key, nil, []byte{}, quiet); first || err != nil {
			announce(event, data)
		}
	})
	if !queued {
		n.settings.Load().Count(event, Dropped)
	}
}

func (n *Notifier) raise(event string, data map[string]string) { n.settings.Load().Raise(event, data) }

// Used notes that a credential, which connection names, has passed from an address. about is called only if this
// node has not seen the two together lately, and describes the caller. It does no I/O.
func (n *Notifier) Used(site, connection string, ip netip.Addr, about func() map[string]string) {
	if !n.settings.Load().networks || !ip.IsValid() {
		return
	}
	key := use{site, connection, ip}
	n.addressesMu.RLock()
	_, known := n.addresses[key]
	n.addressesMu.RUnlock()
	if known {
		return
	}
	data := about()
	n.addressesMu.Lock()
	defer n.addressesMu.Unlock()
	if len(n.addresses) >= maxWatched {
		clear(n.addresses)
	}
	queued := n.check(func(ctx context.Context) {
		if n.checkNetwork(ctx, key, data) != nil {
			n.addressesMu.Lock()
			defer n.addressesMu.Unlock()
			delete(n.addresses, key) // Its next use tries again.
		}
	})
	if queued {
		n.addresses[key] = struct{}{}
	}
}

// seenNetwork is one of a connection's. They are stored with the one that was used last at the end.
type seenNetwork struct {
	Network netip.Prefix `json:"network"`
	First   time.Time    `json:"first"`
}

var errManyNetworks = errors.New("enough new networks for now")

// checkNetwork announces a network that is new to all nodes. A connection's first one is no news.
func (n *Notifier) checkNetwork(ctx context.Context, u use, data map[string]string) error {
	bits := networkBits6
	if u.ip.Is4() {
		bits = networkBits4
	}
	network, _ := u.ip.Prefix(bits) // The length fits the address.
	isNew := false
	// A credential must not hide by filling its user's storage.
	_, err := store.Update(store.Unlimited(ctx), n.store, store.Key{Site: u.site, Kind: "networks", ID: u.connection}, func(seen *[]seenNetwork, found bool) (time.Duration, error) {
		at, this := slices.IndexFunc(*seen, func(s seenNetwork) bool { return s.Network == network }), seenNetwork{network, time.Now().UTC()}
		if isNew = found && at < 0; at >= 0 {
			this = (*seen)[at]
			*seen = slices.Delete(*seen, at, at+1)
		} else if recent := slices.DeleteFunc(slices.Clone(*seen), func(s seenNetwork) bool { return time.Since(s.First) > time.Hour }); len(recent) > networksPerHour {
			return 0, errManyNetworks
		}
		*seen = append((*seen)[max(len(*seen)+1-maxNetworks, 0):], this)
		return networksKept, nil
	})
	if errors.Is(err, errManyNetworks) {
		return nil
	}
	if err == nil && isNew {
		data["site"], data["connection"], data["ip"], data["network"] = u.site, u.connection, u.ip.String(), network.String()
		n.raise(NewNetwork, data)
	}
	return err
}

type burst struct {
	began   time.Time
	count   int
	reasons map[string]int
}

// routine refusals are steps of OAuth's discovery and of an approval, or the operator's own doing, or have an event of their own.
func routine(reason fault.Reason) bool {
	return reason == fault.NoCredential || reason == fault.ApprovalRequired || reason == fault.Paused || reason.Kind() == fault.Store
}

// Observe looks at each record, for a burst of refusals. It does no I/O.
func (n *Notifier) Observe(r *audit.Record) {
	if r.Outcome != audit.Refused || !n.settings.Load().bursts || r.Site == "" || routine(fault.Reason(r.Reason)) {
		return
	}
	key, now := use{site: r.Site, connection: r.Connection}, time.Now()
	n.refusalsMu.Lock()
	defer n.refusalsMu.Unlock()
	if now.Sub(n.swept) > burstWindow {
		n.swept = now
		maps.DeleteFunc(n.refusals, func(_ use, b *burst) bool { return now.Sub(b.began) > burstWindow })
	}
	b := n.refusals[key]
	if b == nil && len(n.refusals) >= maxWatched {
		return
	}
	if b == nil || now.Sub(b.began) > burstWindow {
		b = &burst{began: now, reasons: map[string]int{}}
		n.refusals[key] = b
	}
	b.reasons[r.Reason]++
	if b.count++; b.count != burstRefusals {
		return
	}
	reasons := slices.SortedFunc(maps.Keys(b.reasons), func(x, y string) int { return cmp.Or(b.reasons[y]-b.reasons[x], cmp.Compare(x, y)) })
	n.once(n.raise, RefusalBurst, r.Connection, burstQuiet, map[string]string{
		"site": r.Site, "request_id": r.RequestID, "connection": r.Connection, "user": r.User, "client": r.Client, "ip": r.IP,
		"count": strconv.Itoa(b.count), "reasons": strings.Join(reasons, " "),
	})
}

// PinnedToolChanged announces that a plugin's tool differs from its pin as diff shows.
func (n *Notifier) PinnedToolChanged(site, tool, source, diff string) {
	if n.settings.Load().tools {
		n.once(n.raise, ToolChanged, tool+"\n"+diff, toolQuiet, map[string]string{"site": site, "tool": tool, "source": source})
	}
}

// StoreChecked takes the result of each check of the store, and announces when that changes. Nodes cannot agree
// on this without the store, so each speaks for itself.
func (n *Notifier) StoreChecked(err error) {
	n.storeMu.Lock()
	defer n.storeMu.Unlock()
	raise := n.settings.Load().Raise
	if raise == nil || n.storeDown == (err != nil) || err != nil && time.Since(n.storeDownTold) < storeQuiet {
		return
	}
	node, _ := os.Hostname() // Without a name, the event still says enough.
	if n.storeDown = err != nil; err == nil {
		raise(StoreUp, map[string]string{"node": node})
		return
	}
	n.storeDownTold = time.Now()
	// The error itself may name the store's address.
	raise(StoreDown, map[string]string{"node": node, "reason": string(fault.From(err).Reason)})
}
