package integration

import (
	"fmt"
	"net/http"
	"net/url"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

var oauthDocuments = map[string][]string{
	"resource": {"/.well-known/oauth-protected-resource", "/.well-known/oauth-protected-resource/mcp", "/mcp/.well-known/oauth-protected-resource"},
	"issuer": {
		"/.well-known/oauth-authorization-server", "/.well-known/oauth-authorization-server/", "/.well-known/oauth-authorization-server/mcp",
		"/.well-known/openid-configuration", "/.well-known/openid-configuration/mcp", "/mcp/.well-known/openid-configuration",
	},
}

func TestOAuthDiscovery(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	block := "respond /.* \"dot path\" 403\n" + site.Block()
	node := site.Serve(rig.Config{Options: "allow write\ntrusted_ips any", Block: block})
	client, endpoint := node.Client(), site.URL+"/mcp"
	rig.Equal(t, "the challenge", client.RPC("ping", nil).Expect(401).Header.Get("WWW-Authenticate"),
		`Bearer realm="WordPress MCP", resource_metadata="`+site.URL+`/.well-known/oauth-protected-resource/mcp", scope="wp:read wp:write"`)

	requests := site.During(func() {
		for _, path := range oauthDocuments["resource"] {
			client.Get(path).Expect(200).JSON().Want(rig.Args{"resource": endpoint, "authorization_servers": []string{site.URL}, "scopes_supported": []string{"wp:read", "wp:write"}})
		}
		for _, path := range oauthDocuments["issuer"] {
			response := client.Header("Origin", "https://inspector.test").Get(path).Expect(200)
			rig.Equal(t, "CORS at "+path, response.Header.Get("Access-Control-Allow-Origin"), "*")
			response.JSON().Want(rig.Args{
				"issuer": site.URL, "code_challenge_methods_supported": []string{"S256"}, "token_endpoint_auth_methods_supported.0": "none",
				"client_id_metadata_document_supported": true, "authorization_response_iss_parameter_supported": true,
			})
		}
		client.Get("/.well-known/oauth-protected-resource/mcp/").JSON().Want(rig.Args{"resource": endpoint + "/"})
		client.Get(client.Get("/.well-known/openid-configuration").JSON().Str("jwks_uri")).Expect(200, `{"keys":[]}`)
		rig.Contains(t, client.Send("OPTIONS", "/mcp/oauth/token", nil).Expect(204).Header.Get("Access-Control-Allow-Headers"), "Authorization")
		client.Get("/mcp/oauth/token").Expect(405, "POST")
		card := client.Get("/.well-known/mcp.json").Expect(200).JSON().Want(rig.Args{
			"endpoint": endpoint, "authentication.methods": []string{"oauth", "token", "app_password"}, "authentication.authorization_servers": []string{site.URL},
		})
		rig.Equal(t, "what mcp.json tells", card.Keys(""), []string{"authentication", "endpoint", "name", "protocol_versions", "transport"})
	})
	rig.Equal(t, "requests to PHP", len(requests), 0)
	client.Get("/.well-known/security.txt").Expect(403, "dot path")
	client.Get("/.well-known/oauth-protected-resource/another").Expect(403, "dot path")

	node.Reload(rig.Config{Options: "oauth {\nadvertise_iss off\n}", Block: block})
	app := oauthRegistered(t, node)
	rig.Equal(t, "whether iss is advertised", app.server.Has("authorization_response_iss_parameter_supported"), false)
	tokens := app.connect(site.Author) // It requires iss.

	node.Reload(rig.Config{Options: "auth token", Block: block})
	rig.Equal(t, "the challenge without OAuth", client.RPC("ping", nil).Expect(401).Header.Get("WWW-Authenticate"), `Bearer realm="WordPress MCP"`)
	for _, paths := range oauthDocuments {
		for _, path := range paths {
			client.Get(path).Expect(404).JSON().Want(rig.Args{"error": "not_found"})
		}
	}
	client.Get("/.well-known/mcp.json").JSON().Want(rig.Args{"authentication": rig.Args{"required": true, "methods": []string{"token"}}})
	oauthProblem(t, app.ask(nil), 404, "OAuth is turned off")
	app.refresh(tokens).Expect(404)
	app.tryRegister(rig.Args{"redirect_uris": []string{oauthWeb}}).Expect(404)
	app.agent(tokens).RPC("ping", nil).Expect(401, "door_closed")
}

func TestOAuthOnANetwork(t *testing.T) {
	t.Parallel()
	one := rig.NewSite(t, rig.Multisite)
	two := one.AddBlog("two", one.Editor)
	node := one.Serve(rig.Config{Plain: true, Block: fmt.Sprintf("wordpress_mcp {\nurl %s\n}\nwordpress_mcp {\nurl %s\n}\n%s", one.URL, two.URL, one.Block())})
	first := oauthRegistered(t, node)
	second := oauthDiscover(t, two, node.Client().On(two.URL)).register("Test client", oauthWeb)
	for _, path := range []string{"/.well-known/oauth-authorization-server/two", "/.well-known/openid-configuration/two", "/two/.well-known/oauth-authorization-server"} {
		node.Client().Get(path).Expect(200).JSON().Want(rig.Args{"issuer": two.URL, "token_endpoint": two.URL + "/mcp/oauth/token"})
	}
	node.Client().Get("/.well-known/oauth-protected-resource/two/mcp").JSON().Want(rig.Args{"resource": two.URL + "/mcp"})

	// Nothing of one site's is good at the other.
	oauthProblem(t, second.as(first.id, oauthWeb).ask(nil), 400, "does not know the application")
	oauthProblem(t, first.ask(url.Values{"resource": {second.client.URL}}), 400, "is not this site")
	oauthProblem(t, second.answer(first.ask(nil), "approve", "read"), 403, "did not come from this site's page")
	code := first.code(one.Editor)
	second.as(first.id, oauthWeb).redeem(code, nil).Expect(401, "invalid_client")
	second.redeem(code, nil).Expect(400, "invalid_grant")
	tokens := first.redeem(code, nil).Expect(200).JSON()
	second.agent(tokens).RPC("ping", nil).Expect(401, "bad_token")
	second.as(first.id, oauthWeb).refresh(tokens).Expect(401, "invalid_client")
	second.refresh(tokens).Expect(400, "invalid_grant")
	second.revoke(tokens.Str("refresh_token")).Expect(200)
	first.works(tokens)

	// The two sites share the row that holds the user's passwords, and WordPress loses overlapping writes to it.
	apps := []oauthApp{first, second, first, second, first, second}
	oauthSignInAtOnce(t, one.Editor, apps)
	first.wantPasswords(one.Editor, 1+len(apps))
}

// oauthSignInAtOnce returns from WordPress to all the apps together, and requires that each is then connected.
func oauthSignInAtOnce(t *testing.T, user rig.User, apps []oauthApp) {
	t.Helper()
	var returns []*http.Request
	var clients []rig.Client
	for i, app := range apps {
		request := app.withCookies(rig.NewRequest(t, "GET", app.callbackURL(user), nil))
		returns, clients = append(returns, request), append(clients, app.client.From(fmt.Sprint("127.0.0.", 10+i))) // One address would take turns.
	}
	for i, response := range rig.AtOnce(returns, clients...) {
		apps[i].works(apps[i].redeem(oauthQuery(t, response).Get("code"), nil).Expect(200).JSON())
	}
}

func TestOAuthOnAnotherHostThanWordPress(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	gateway := fmt.Sprintf("http://mcp.test:%d", site.Port)
	node := site.Serve(rig.Config{File: fmt.Sprintf("%s {\n%s\n}\n%s {\nwordpress_mcp {\nurl %[3]s\nupstream %s\n}\n}\n", site.Address(), site.Block(), gateway, site.URL)})
	app := oauthDiscover(t, site, node.Client().On(gateway)).register("Test client", oauthWeb)
	rig.Contains(t, app.answer(app.ask(nil), "approve", "read").Header.Get("Location"),
		site.URL+"/wp-admin/authorize-application.php?", "success_url="+url.QueryEscape(gateway+"/mcp/oauth/"))
	app.works(app.connect(site.Author))
}
