package gateway_test

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
)

func setQuota(g *gw, scope site.Scope, calls int) {
	g.Configure(func(c *site.Endpoint) {
		c.Quotas = []site.Quota{{Scope: scope, Limit: ratelimit.Limit{Count: calls, Window: time.Minute}}}
	})
}

func TestAQuotaCountsCallsInARollingWindow(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		setQuota(g, site.PerCredential, 2)
		agent, post := g.Token(g.WP.Editor), args{"id": live(g)}
		agent.Call("get_post", post).OK()
		time.Sleep(40 * time.Second)
		agent.Call("get_post", args{}).Fails("bad_arguments")
		refusal := agent.Call("get_post", post).Refused(429, "rate_limited")
		equal(t, "Retry-After", refusal.Header.Get("Retry-After"), "20")
		agent.RPC("tools/list", nil).OK()

		time.Sleep(20 * time.Second)
		agent.Call("get_post", post).OK()
		agent.Call("get_post", post).Refused(429, "rate_limited")
		equal(t, "reads", g.WP.Count(readPost), 2)
	})
}

func TestWhoSharesAQuota(t *testing.T) {
	for scope, want := range map[site.Scope][]string{
		site.PerCredential: {"", "", ""},
		site.PerUser:       {"", "rate_limited", ""},
		site.PerSite:       {"", "rate_limited", "rate_limited"},
	} {
		t.Run(string(scope), func(t *testing.T) {
			run(t, func(t *testing.T, g *gw) {
				setQuota(g, scope, 1)
				var reasons []string
				for _, agent := range []gatewaytest.Agent{g.Token(g.WP.Editor), g.Basic(g.WP.Editor), g.Token(g.WP.Admin)} {
					reasons = append(reasons, agent.Call("list_posts", nil).Reason)
				}
				equal(t, "reasons", reasons, want)
			})
		})
	}
}

func TestAConnectionsOwnQuota(t *testing.T) {
	run(t, func(_ *testing.T, g *gw) {
		agent := g.TokenFor(g.WP.Editor, admin.NewConnection{RateLimit: 1})
		agent.Call("list_posts", nil).OK()
		agent.Call("list_posts", nil).Refused(429, "rate_limited")
	})
}

// batch creates a post for each title.
func batch(agent gatewaytest.Agent, titles ...string) gatewaytest.Reply {
	var messages []string
	for i, title := range titles {
		messages = append(messages, fmt.Sprintf(`{"jsonrpc":"2.0","id":%d,"method":"tools/call","params":{"name":"create_post","arguments":{"title":%q}}}`, i, title))
	}
	return agent.Send(http.MethodPost, []byte("["+strings.Join(messages, ",")+"]"))
}

func TestEachCallOfABatchIsJudgedAlone(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		setQuota(g, site.PerCredential, 2)
		equal(t, "the third's reason", batch(g.Token(g.WP.Editor, "write"), "a", "b", "c").Str("2.error.data.reason"), "rate_limited")
		equal(t, "posts", len(g.WP.Posts()), 2)

		agent := g.Token(g.WP.Editor, "write")
		g.WP.After(createPost, func() { _, _ = admin.Pause(t.Context(), g.Operator(), admin.Pausing{}) })
		equal(t, "the second's reason", batch(agent, "d", "e").Str("1.error.data.reason"), "paused")
		equal(t, "posts", len(g.WP.Posts()), 3)
	})
}

func TestPause(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "write"), draft(g)
		agent.Ping().OK()
		g.Must(admin.Pause(t.Context(), g.Operator(), admin.Pausing{}))
		agent.Ping().Refused(503, "paused")
		g.Client("Bearer junk").Ping().Refused(503, "paused")

		g.Must(admin.Pause(t.Context(), g.Operator(), admin.Pausing{Writes: true}))
		agent.Call("get_post", args{"id": id}).OK()
		agent.Call("update_post", retitle(id, "New")).Refused(503, "writes_paused")
		wantTitle(t, g, id, "Old")

		g.Must(admin.Resume(t.Context(), g.Operator(), struct{}{}))
		agent.Call("update_post", retitle(id, "New")).OK()
		equal(t, "records", outcomes(g, "update_post"), []string{"refused writes_paused", "ok"})
	})
}

func TestConcurrencyCapsRequestsInWordPress(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		g.Configure(func(c *site.Endpoint) { c.Concurrency = 1 })
		agent, post := g.Token(g.WP.Editor), args{"id": live(g)}
		release := g.WP.Hold(readPost)
		defer release()
		first := agent.Start("get_post", post)
		agent.Call("get_post", post).Fails("wordpress_busy")

		// PHP goes on after the timeout, so its slot stays taken.
		first().Fails("wordpress_timeout")
		waiting := agent.Start("get_post", post)
		equal(t, "reads", g.WP.Count(readPost), 1)
		release()
		waiting().OK()
	})
}

func TestFaultsOfWordPress(t *testing.T) {
	run(t, func(_ *testing.T, g *gw) {
		agent, post := g.Token(g.WP.Editor), args{"id": live(g)}
		for status, reason := range map[int]string{
			301: "wordpress_redirect", 403: "wordpress_not_json", 413: "wordpress_too_large", 500: "wordpress_not_json", 502: "wordpress_unreachable",
		} {
			g.WP.Fail(readPost, status)
			agent.Call("get_post", post).Fails(reason)
		}
		g.WP.Refuse(readPost, 500, "internal_server_error")
		agent.Call("get_post", post).Fails("wordpress_error")
		agent.Call("get_post", args{"id": 999}).Fails("not_found")
	})
}

func TestNothingPassesWithoutTheStore(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "write"), draft(g)
		agent.Ping().OK()
		g.WP.After(readPost, func() { _ = g.Node.Store.Close() })
		agent.Call("update_post", retitle(id, "New")).Refused(503, "store_down")
		wantTitle(t, g, id, "Old")
	})
}
