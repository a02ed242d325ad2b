package integration

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func TestStateSurvivesRestartAndKill(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	kept := node.As(site.Editor, "read", "write")
	readsFirstPost(t, kept)
	node.Restart()
	readsFirstPost(t, kept)

	revoked := node.Token(site.Author)
	kept.Call("create_post", rig.Args{"title": "Before the crash"})
	latest := node.As(site.Contributor)
	node.Wpmcp("connection", "revoke", revoked.ID).OK()
	node.Kill()
	node.Start()

	readsFirstPost(t, kept)
	readsFirstPost(t, latest)
	node.Client().Bearer(revoked.Token).RPC("ping", nil).Expect(http.StatusUnauthorized)
	rig.Equal(t, "records of the change", len(storedRecords(node, rig.Args{"tool": "create_post", "outcome": "ok"})), 1)
}

func TestStateIsSharedThroughRedis(t *testing.T) {
	t.Parallel()
	site, redis := rig.NewSite(t), redistest.Start(t)
	config := rig.Config{App: "secret a-secret-that-the-nodes-share\nstore redis " + redis.URL}
	one, two := site.Serve(config), site.Serve(config)
	token := one.Token(site.Editor)
	agent := two.Client().Bearer(token.Token)
	readsFirstPost(t, agent)

	rotated := agent.Bearer(one.Wpmcp("token", "rotate", token.ID, "--json").JSON().Str("token"))
	agent.RPC("ping", nil).Expect(http.StatusUnauthorized)
	readsFirstPost(t, rotated)

	// The second node learns of each of these only while it answers the batch.
	read := rig.Args{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": rig.Args{"name": "get_post", "arguments": firstPost}}
	one.Wpmcp("pause").OK()
	rig.Lacks(t, rotated.Post([]any{read, read}).Expect(http.StatusServiceUnavailable, "paused").Body, "Hello")
	rotated.RPC("ping", nil).Expect(http.StatusServiceUnavailable).JSON().Want(rig.Args{"id": 1})
	one.Wpmcp("resume").OK()
	brief := one.Token(site.Editor)
	readsFirstPost(t, agent.Bearer(brief.Token))
	one.Wpmcp("connection", "revoke", brief.ID).OK()
	rig.Lacks(t, agent.Bearer(brief.Token).Post([]any{read, read}).Expect(http.StatusUnauthorized).Body, "Hello")

	redis.Kill()
	rotated.TryCall("get_post", firstPost).Expect(http.StatusServiceUnavailable, "store")
	two.Client().Get("/wp-json/wp/v2/posts/1").Expect(http.StatusOK)
	redis.Restart()
	for _, agent := range viaEach(rotated, []*rig.Node{one, two}) {
		rig.Eventually(t, "service to resume", func() bool { return agent.RPC("ping", nil).Status == http.StatusOK })
	}

	one.Wpmcp("connection", "revoke", token.ID).OK()
	rotated.RPC("tools/list", nil).Expect(http.StatusUnauthorized)
}

func TestStateOfOneSiteIsNoUseOnAnother(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Host("site.test"))
	node := site.Gateway()
	agent := node.As(site.Editor)
	readsFirstPost(t, agent)

	// A copy of the site, its database and its store, under a new name.
	clone := strings.Replace(site.URL, "site.test", "staging.test", 1)
	site.PHP(`update_option('home', $args[0]); update_option('siteurl', $args[0]);`, clone)
	node.Reload(rig.Config{File: clone + " {\nwordpress_mcp\n" + site.Block() + "\n}"})
	agent.On(clone).RPC("ping", nil).Expect(http.StatusUnauthorized)
	readsFirstPost(t, node.Basic(site.Editor).On(clone))
}
