package doctor

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"net"
	"net/netip"
	"os"
	"strings"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

func (e *exam) checkStore(ctx context.Context) Check {
	req := e.Site
	key := store.Key{Kind: "doctor", ID: req.RequestID}
	err := req.Store.Put(ctx, key, []byte("1"), time.Minute)
	if err == nil {
		err = req.Store.Delete(ctx, key)
	}
	if err == nil {
		err = req.Check(ctx)
	}
	if err == nil {
		err = req.Keys.Sync(ctx)
	}
	if err == nil {
		_, err = req.Switches(ctx)
	}
	switch {
	case errors.Is(err, store.ErrLost):
		return broken("The store has lost data, and pauses or revocations may be among them.").
			fix("Restore it with `caddy wpmcp store import`, or go on without them with `caddy wpmcp store accept-loss`.")
	case errors.Is(err, keyring.ErrWrongSecret):
		return broken("The secret does not fit the store: %v", err).fix("Give this node the `secret` that the store was sealed with, as the current or an old one.")
	case err != nil:
		return broken("The store cannot be used: %v", err).
			fix("For Redis, check that it runs, and the URL, password and ACL in `store redis`. For a file, check that Caddy can write it and that no other Caddy has it open.")
	}
	const works = "The store takes writes, and the secret opens its keys."
	redis, shared := req.Store.(*store.Redis)
	if !shared {
		return ok(works)
	}
	switch risks, err := redis.Risks(ctx); {
	case err != nil:
		return ok("%s Redis does not answer INFO, so check yourself that it has `appendonly yes` and `maxmemory-policy noeviction`.", works)
	case len(risks) > 0:
		return warning("Redis runs with `%s`, so it can lose tokens, revocations, lockouts and records.", strings.Join(risks, "` and `")).
			fix("Set `appendonly yes` and `maxmemory-policy noeviction` in Redis, which holds the only copy.")
	}
	return ok(works)
}

func (e *exam) checkSiteStorage(ctx context.Context) Check {
	usage, err := e.Site.Store.Usage(ctx, e.Site.URL)
	if err != nil {
		return e.after("store")
	}
	budget := e.Site.Store.Budget().Bytes
	keeps := fmt.Sprintf("The site keeps %s of %s.", humanize.IBytes(uint64(usage.Total)), humanize.IBytes(uint64(budget)))
	if usage.Fullness(budget) < store.NearlyFull {
		return ok("%s", keeps)
	}
	if usage.Owner != "" {
		keeps += fmt.Sprintf(" %s of that belongs to the WordPress user with the id %s.", humanize.IBytes(uint64(usage.Largest)), usage.Owner)
	}
	return warning("%s A user's changes are refused once that user keeps as much as is still free.", keeps).
		fix("Raise the global option `site_storage`, and reload. Otherwise only the copies of changes older than 7 days make room.")
}

func (e *exam) checkSwitches(ctx context.Context) Check {
	if e.Site.Endpoint.Disabled {
		return broken("`enabled` is false for this site, so it has no endpoint.").fix("Set `enabled` to true for it, and reload.")
	}
	switches, err := e.Site.Switches(ctx)
	const resume, console = "Run `caddy wpmcp resume`.", "An administrator of the site can resume it in the console."
	switch {
	case err != nil:
		return e.after("store")
	case switches.Operator == site.PauseAll:
		return broken("The operator has paused the endpoint.").fix(resume)
	case switches.Owner == site.PauseAll:
		return broken("The site's owner has paused the endpoint.").fix(console)
	case switches.Operator == site.PauseWrites:
		return warning("The operator has paused changes.").fix(resume)
	case switches.Owner == site.PauseWrites:
		return warning("The site's owner has paused changes.").fix(console)
	}
	return ok("The endpoint is enabled and not paused. The site allows %s.", e.Site.Endpoint.Allow)
}

// Listener is an address as net.Listen takes it.
type Listener struct{ Network, Address string }

func (e *exam) checkAdmin(context.Context) Check {
	const fix = "Set the global option `admin unix//run/caddy/admin.sock`, in a folder that only Caddy's user can enter, and run PHP as another user."
	admin := e.Admin
	if strings.HasPrefix(admin.Network, "unix") {
		const writableByAll fs.FileMode = 0o002
		if info, err := os.Stat(admin.Address); err != nil || info.Mode()&writableByAll != 0 {
			return warning("Caddy's admin endpoint is the socket %s, which has no permissions that keep other users out.", admin.Address).fix(fix)
		}
		return ok("Caddy's admin endpoint is the unix socket %s.", admin.Address)
	}
	if host, _, _ := net.SplitHostPort(admin.Address); !isLoopback(host) {
		return broken("Caddy's admin endpoint listens on TCP at %s with no sign-in. Whoever reaches it controls Caddy and the gateway.", admin.Address).fix(fix)
	}
	return warning("Caddy's admin endpoint listens on TCP at %s with no sign-in. Any PHP on this machine can reach it, and so control Caddy and the gateway.", admin.Address).fix(fix)
}

func isLoopback(host string) bool {
	ip, _ := netip.ParseAddr(host)
	return ip.IsLoopback() || isLocalhost(host)
}

func isLocalhost(host string) bool { return strings.HasSuffix("."+host, ".localhost") }
