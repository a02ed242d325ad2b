package integration

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func TestABannedClientIsOutOfEverySiteOnEveryNode(t *testing.T) {
	t.Parallel()
	one, host := rig.NewSite(t, rig.Subdomains), newOAuthHost(t)
	two := one.AddBlog("two", one.Editor)
	config := rig.Config{App: "store redis " + redistest.Start(t).URL + "\nsecret " + redisSecret, Options: "fetch_allow 127.0.0.1", Env: host.env}
	first, second := one.Serve(config), one.Serve(config)
	document := host.describe(t, "/client.json", nil)
	described := oauthDiscover(t, one, second.Client()).as(document, "http://localhost/callback")
	registered := []oauthApp{oauthRegistered(t, second), oauthDiscover(t, two, second.Client().On(two.URL)).register("Test client", oauthWeb)}
	held := []rig.JSON{registered[0].connect(one.Editor), registered[1].connect(one.Editor), described.connect(one.Editor)}
	for i, app := range append(registered, described) {
		app.agent(held[i]).RPC("ping", nil).Expect(200)
	}

	// A client that registers itself has an id for each site, and one redirect URI.
	rig.Contains(t, first.Wpmcp("client", "ban", registered[0].id).OK().Stderr, "ban its redirect URI", oauthWeb)
	registered[0].agent(held[0]).RPC("ping", nil).Expect(403, "client_banned")
	registered[1].agent(held[1]).RPC("ping", nil).Expect(200)
	first.Wpmcp("client", "ban", oauthWeb, "--reason", "Breached", "--json").JSON().Want(rig.Args{"connections": 2, "sites": 2})
	registered[1].agent(held[1]).RPC("ping", nil).Expect(403, "client_banned")
	registered[1].refresh(held[1]).Expect(400, "unauthorized_client")
	oauthProblem(t, registered[1].register("Another name", oauthWeb).ask(nil), 403, "is banned")
	described.works(held[2])
	second.Wpmcp("connection", "list", "--site", one.URL, "--json").JSON().Want(rig.Args{"*.state": []string{"banned", "active"}})

	first.Wpmcp("client", "ban", host.URL).OK()
	before := host.hits.Load()
	oauthProblem(t, described.ask(nil), 403, "is banned")
	rig.Equal(t, "fetches of a banned client's document", host.hits.Load()-before, 0)
	second.Restart()
	described.agent(held[2]).RPC("ping", nil).Expect(403, "client_banned")
	list := second.Wpmcp("client", "list", "--json").JSON().Want(rig.Args{"1.id": oauthWeb, "1.reason": "Breached", "2.id": host.URL + "/*"})

	for _, ban := range list.List("") {
		first.Wpmcp("client", "unban", ban.Str("id")).OK()
	}
	for i, app := range append(registered, described) {
		app.agent(held[i]).RPC("ping", nil).Expect(200)
	}
	rig.Equal(t, "the list", first.Wpmcp("client", "list", "--json").OK().Stdout, "[]\n")
	first.Wpmcp("client", "unban", "desk").Fails("no ban")
}
