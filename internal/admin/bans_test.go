package admin_test

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"
	"testing"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

// redisNode has no maintenance, so it learns of a ban only as a call does.
func redisNode(t *testing.T, options store.RedisOptions) *site.Node {
	t.Helper()
	redis, err := store.NewRedis(options)
	gatewaytest.Equal(t, "the error", err, nil)
	node := site.NewNode(redis, ratelimit.NewRedis(redis))
	node.OpenLocal(filepath.Join(t.TempDir(), "node"), func(bool) bool { return false })
	node.Keys.SetSecrets("a secret that is long enough")
	node.Trail.Configure(zap.NewNop(), 0, 0)
	t.Cleanup(node.Release)
	return node
}

// bannedAt takes the steps of a call to a site, and says whether they find the client banned.
func bannedAt(t *testing.T, node *site.Node, url string) (bool, error) {
	t.Helper()
	s, _ := node.OpenSite(url)
	seen, err := s.CachedSwitches(t.Context())
	for err == nil {
		banned := s.Banned("desk")
		var verdict ratelimit.Verdict
		if verdict, err = s.Admit(t.Context(), seen, nil); !verdict.Stale {
			return banned, err
		}
		seen, err = s.ReadSwitches(t.Context())
	}
	return false, err
}

func TestABanReachesEverySiteOnEveryNodeAtItsNextCall(t *testing.T) {
	t.Parallel()
	options := store.RedisOptions{Cluster: redistest.StartCluster(t).Addrs()}
	commanded, others := redisNode(t, options), []*site.Node{}
	want := func(node *site.Node, number int, banned bool) {
		t.Helper()
		got, err := bannedAt(t, node, fmt.Sprint("https://site", number, ".test"))
		gatewaytest.Equal(t, fmt.Sprint("the ban at site ", number), fmt.Sprint(got, err), fmt.Sprint(banned, nil))
	}
	// Each node serves one site, so that no other site can have told it.
	for i := range 6 {
		others = append(others, redisNode(t, options))
		want(others[i], i, false)
	}
	_, err := admin.Ban(t.Context(), commanded, admin.Banning{ID: "desk"})
	gatewaytest.Equal(t, "the error", err, nil)
	want(others[5], 100, true) // A site that is new to the store.
	want(redisNode(t, options), 0, true)
	for i, node := range others {
		want(node, i, true)
	}
	_, err = admin.Unban(t.Context(), others[0], admin.Banning{ID: "desk"})
	gatewaytest.Equal(t, "the error", err, nil)
	for i, node := range others {
		want(node, i, false)
	}
}

func TestBansCostACallNothingAndTheirLossShows(t *testing.T) {
	t.Parallel()
	server := redistest.Start(t)
	options := store.RedisOptions{URL: server.URL}
	node := redisNode(t, options)
	_, err := admin.Ban(t.Context(), node, admin.Banning{ID: "desk"})
	gatewaytest.Equal(t, "the error", err, nil)
	node.Trail.Flush()
	_, err = bannedAt(t, node, gatewaytest.URL)
	gatewaytest.Equal(t, "the error", err, nil)

	server.Do("config", "resetstat")
	for range 10 {
		banned, _ := bannedAt(t, node, gatewaytest.URL)
		gatewaytest.Equal(t, "the ban", banned, true)
	}
	// The one script of a call reads its site's switches.
	if stats := server.Do("info", "commandstats"); !strings.Contains(stats, "cmdstat_get:calls=10,") {
		t.Errorf("ten calls came to:\n%s", stats)
	}

	redis, _ := node.Store.(*store.Redis)
	gatewaytest.Equal(t, "keys evicted", server.Do("del", redis.ValueKey(store.Key{Kind: "site", ID: "switches"})), "1")
	restarted := redisNode(t, options)
	_, err = bannedAt(t, restarted, gatewaytest.URL)
	gatewaytest.Equal(t, "whether the loss shows", errors.Is(err, store.ErrLost), true)
	banned, _ := bannedAt(t, node, gatewaytest.URL)
	gatewaytest.Equal(t, "the ban on a node that knows it", banned, true)
	_, err = admin.AcceptLoss(t.Context(), restarted, struct{}{})
	gatewaytest.Equal(t, "the error", err, nil)
	banned, err = bannedAt(t, restarted, gatewaytest.URL)
	gatewaytest.Equal(t, "the ban once the loss is accepted", fmt.Sprint(banned, err), "false <nil>")
}

func TestABanIsReadAsItIsTyped(t *testing.T) {
	gatewaytest.Run(t, func(t *testing.T, g *gatewaytest.Gateway) {
		for typed, covers := range map[string]map[string]bool{
			" Desk\n":                   {"desk": true, "desk2": false, "": false}, //nolint:gocritic // As people type it.
			"https://Client.test/":      {"https://client.test/a.json": true, "https://client.test?a": true, "https://client.test.example/a": false},
			"https://client.test/app/*": {"https://client.test/app/a": true, "https://client.test/apple": false},
			"cursor://a/b":              {"cursor://a/b": true, "cursor://a/b/c": false},
		} {
			g.Must(admin.Ban(t.Context(), g.Node, admin.Banning{ID: typed, Reason: "first"}))
			g.Must(admin.Ban(t.Context(), g.Node, admin.Banning{ID: typed}))
			bans, _ := admin.ListBans(t.Context(), g.Node, struct{}{})
			gatewaytest.Equal(t, "the list", fmt.Sprint(len(bans), bans[0].Reason), "1first")
			for name, want := range covers {
				gatewaytest.Equal(t, typed+" covers "+name, g.Node.Banned(name), want)
			}
			g.Must(admin.Unban(t.Context(), g.Node, admin.Banning{ID: typed}))
		}
		for _, wrong := range []string{"", "Claude Code", "*", "dcr_*", "https://*.client.test/a", "desk/*", strings.Repeat("x", 3000)} {
			_, err := admin.Ban(t.Context(), g.Node, admin.Banning{ID: wrong})
			gatewaytest.Equal(t, "the reason for "+wrong, fault.ReasonOf(err), fault.BadRequest)
		}
		_, err := admin.Unban(t.Context(), g.Node, admin.Banning{ID: "desk"})
		gatewaytest.Equal(t, "the reason", fault.ReasonOf(err), fault.BadRequest)
	})
}
