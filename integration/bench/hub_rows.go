package main

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// An agency's sites, and how long each takes to answer.
const (
	hubSites     = 40
	hubSiteDelay = 100 * time.Millisecond
)

var hubRows = []row{
	{"hub", "get_post on the site's endpoint", 0.9, func(b *bench) pair { return b.throughHub("") }},
	{"hub_redis", "get_post on the site's endpoint", 0.9, func(b *bench) pair { return b.throughHub(b.redis()) }},
	{"hub_sites", "a call for each site, in turn", 3, acrossSites},
}

// serveHub serves a hub, and any number of sites from one block.
func (b *bench) serveHub(app, upstream string) *rig.Node {
	return b.serve(rig.Config{App: app, File: fmt.Sprintf("http://hub.test:%d {\nwordpress_mcp_hub\n}\nhttp://*.fleet.test:%[1]d {\nwordpress_mcp {\n%s\n}\nreverse_proxy %s\n}",
		b.site.Port, directive, upstream)})
}

// hubOf makes a hub of so many sites, and gives the calls that read a post on each site's own endpoint.
func (b *bench) hubOf(node *rig.Node, sites int) (hub rig.Client, direct []template) {
	var ids []string
	for i := range sites {
		token := node.AdminAPI(http.MethodPost, "/wordpress_mcp/token/create?site="+url.QueryEscape(b.hubSite(i)),
			rig.Args{"user": b.site.Editor.Login, "password": b.site.Editor.AppPassword, "name": "bench"}).Expect(http.StatusOK).JSON()
		ids = append(ids, token.Str("id"))
		direct = append(direct, newTemplate(b.t, node.Client().On(b.hubSite(i)).CallRequest("get_post", rig.Args{"id": b.posts[0]}), bearer(token.Str("token"))))
	}
	made := node.Wpmcp("hub", "create", "--json", "--name", "bench", "--connection", strings.Join(ids, ",")).JSON()
	return node.Client().At(made.Str("endpoint")).Bearer(made.Str("token")), direct
}

func (b *bench) hubSite(number int) string {
	return fmt.Sprintf("http://site%d.fleet.test:%d", number, b.site.Port)
}

func (b *bench) hubCall(hub rig.Client, arguments rig.Args) template {
	return newTemplate(b.t, hub.CallRequest("get_post", arguments), http.Header{"Authorization": {hub.Authorization()}})
}

// throughHub expects the very same answer on both ways.
func (b *bench) throughHub(app string) pair {
	node := b.serveHub(app, b.upstream.address)
	hub, direct := b.hubOf(node, 1)
	arguments := rig.Args{"site": b.hubSite(0), "id": b.posts[0]}
	check := expectLike(hub.TryCall("get_post", arguments).Expect(http.StatusOK, lastWords).Body)
	return pair{
		baseline: repeat(node.Address(), gatewayConnections, direct[0], check),
		subject:  repeat(node.Address(), gatewayConnections, b.hubCall(hub, arguments), check),
		node:     node,
	}
}

// acrossSites has one client read a post on every site, from an upstream that is slow to give it.
func acrossSites(b *bench) pair {
	slow := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasPrefix(r.URL.RawQuery, b.upstream.post) {
			time.Sleep(hubSiteDelay)
		}
		b.upstream.ServeHTTP(w, r)
	}))
	node := b.serveHub("", slow.Listener.Addr().String())
	b.undo = append(b.undo, slow.Close)
	hub, direct := b.hubOf(node, hubSites)
	inTurn := func(to []byte, serial int64) []byte { return direct[serial%hubSites].next(to, serial) }
	return pair{
		baseline: workload{node.Address(), 1, func() conversation { return conversation{inTurn, expect(lastWords, 1)} }},
		subject:  repeat(node.Address(), 1, b.hubCall(hub, rig.Args{"sites": []string{"*"}, "id": b.posts[0]}), expect(lastWords, hubSites)),
		node:     node,
		worth:    hubSites,
	}
}
