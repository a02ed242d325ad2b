package integration

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"github.com/oauth2-proxy/mockoidc"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// oidcSignIn has the Go SDK's client find the provider from a 401, and sign in there with the scopes that the site advertises.
// The provider puts groups in its ID token alone.
func oidcSignIn(t *testing.T, node *rig.Node, provider *mockoidc.MockOIDC, user *mockoidc.MockUser) (access, id string, err error) {
	t.Helper()
	browser := &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	handler, err := auth.NewAuthorizationCodeHandler(&auth.AuthorizationCodeHandlerConfig{
		RedirectURL:         "http://127.0.0.1/callback",
		PreregisteredClient: &oauthex.ClientCredentials{ClientID: provider.ClientID, ClientSecretAuth: &oauthex.ClientSecretAuth{ClientSecret: provider.ClientSecret}},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			provider.UserQueue.Lock()
			provider.UserQueue.Queue = []mockoidc.User{user}
			provider.UserQueue.Unlock()
			// The client sends the scopes in any order, and the provider gives an ID token only if openid is first.
			response, err := browser.Get(strings.Replace(args.URL, "scope=", "scope=openid+", strings.Count(args.URL, "openid")))
			if err != nil {
				return nil, err
			}
			defer response.Body.Close()
			back, err := response.Location()
			if err != nil {
				return nil, fmt.Errorf("the provider answered %s", response.Status)
			}
			return &auth.AuthorizationResult{Code: back.Query().Get("code"), State: back.Query().Get("state")}, nil
		},
		Client: &http.Client{Transport: oidcTransport{node.Client(), provider.Server.Addr}},
	})
	rig.Equal(t, "making the handler", err, nil)
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test", Version: "1"}, nil).
		Connect(t.Context(), &mcp.StreamableClientTransport{Endpoint: node.Client().URL, HTTPClient: node.Client().HTTP(), OAuthHandler: handler}, nil)
	if err == nil {
		_ = session.Close()
	}
	if source, _ := handler.TokenSource(t.Context()); source != nil {
		token, _ := source.Token()
		access = token.AccessToken
		id, _ = token.Extra("id_token").(string)
	}
	return access, id, err
}

// oidcTransport reaches the provider as well as the node.
type oidcTransport struct {
	node     rig.Client
	provider string
}

func (o oidcTransport) RoundTrip(r *http.Request) (*http.Response, error) {
	if r.URL.Host == o.provider {
		return http.DefaultTransport.RoundTrip(r)
	}
	return o.node.RoundTrip(r)
}

func TestAnOpenIDProvider(t *testing.T) {
	t.Parallel()
	provider, err := mockoidc.Run()
	rig.Equal(t, "starting the provider", err, nil)
	provider.ClientID, provider.AccessTTL = "agents", time.Hour
	defer provider.Server.Close()
	config := func(lines, beside string) rig.Config {
		return rig.Config{Options: fmt.Sprintf("%s\nrate_limit off\n%s\njwt {\nissuer %s\naudience %s\n%s\n}", allowAll, beside, provider.Issuer(), provider.ClientID, lines)}
	}
	site := rig.NewSite(t, rig.HTTPS)
	node := site.Serve(config("", "auth jwt"))
	erika := &mockoidc.MockUser{Subject: "u1", Email: "erika@example.org", EmailVerified: true, Groups: []string{"Site Editors"}}

	// Like Dex, it refuses the gateway's own scopes.
	_, _, err = oidcSignIn(t, node, provider, erika)
	rig.Contains(t, fmt.Sprint(err), "the provider answered 400")
	const groups = "scopes openid email groups\nid_tokens on\ngroup \"Site Editors\" write\ngroup publishers publish\n"
	const rule = "deny `door == \"jwt\" && \"write\" in tiers && claims.email_verified != true` \"Verify your address.\""
	node.Reload(config(groups, rule))
	node.Basic(site.Editor).RPC("ping", nil).Expect(401, "door_closed") // Or any user could step around their groups.
	access, id, _ := oidcSignIn(t, node, provider, erika)
	node.Client().Bearer(access).RPC("ping", nil).Expect(403, "not_linked", site.URL+"/mcp/console/link")

	// She links it herself, and nobody else can take it.
	editor, author := consoleSignIn(t, node, site.Editor), consoleSignIn(t, node, site.Author)
	connect := editor.get("/connect")
	rig.Contains(t, connect, `/mcp/console/link"`, "claude mcp add")
	rig.Lacks(t, connect, "is closed")
	editor.post("/link", "jwt", id).Expect(400, "Tick at least one")
	editor.post("/link", "jwt", "a password", "tiers", "read").Expect(400, "not a JWT")
	editor.post("/link", "jwt", id[:len(id)-8]+"AAAAAAAA", "tiers", "read").Expect(400, "not signed with")
	editor.send("POST", "/link", url.Values{"jwt": {id}, "tiers": {"read"}}).Expect(403)
	rig.Contains(t, editor.submit("/link", "jwt", " \"Bearer "+id[:50]+"\r\n"+id[50:]+"\"\n", "tiers", "read", "tiers", "write", "tiers", "publish"),
		"“erika@example.org” is linked", "does not give publish to the groups")
	node.Record(rig.Args{"event": "admin", "tool": "link", "outcome": "ok", "door": "console", "user": site.Editor.Login})
	author.post("/link", "jwt", id, "tiers", "read").Expect(400, "linked to another WordPress user")
	_, assigned, _ := oidcSignIn(t, node, provider, &mockoidc.MockUser{Subject: "u3"})
	narrow := node.WpmcpInput(site.Author.AppPassword, "link", "--user", site.Author.Login, "--subject", "u3", "--tiers", "read", "--json").OK().JSON()
	author.post("/link", "jwt", assigned, "tiers", "write").Expect(400, "only they can link it again")
	node.Wpmcp("connection", "revoke", narrow.Str("id")).OK()
	author.post("/link", "jwt", assigned, "tiers", "read").Expect(400, "only they can link it again")
	_, padded, _ := oidcSignIn(t, node, provider, &mockoidc.MockUser{Subject: "u1 "})
	author.post("/link", "jwt", padded, "tiers", "read").Expect(400, "with a space")
	_, _, err = oidcSignIn(t, node, provider, erika)
	rig.Equal(t, "connecting", err, nil)

	// Each JWT's groups are the ceiling of its calls, lists and jobs, and rules read its claims.
	live, agent := rig.Args{"title": "Live", "status": "publish"}, node.Client().Bearer(id)
	draft := agent.Call("create_post", exampleDraft).Int("id")
	site.REST(site.Editor, "GET", fmt.Sprint("/wp/v2/posts/", draft), nil).JSON().Want(rig.Args{"author": site.Editor.ID})
	agent.CallError("create_post", live, "tier_capped", "`group`")
	rig.Equal(t, "whether a JWT with no groups is offered a write", slices.Contains(node.Client().Bearer(access).Tools(), "create_post"), false)
	jobsAwait(t, agent, jobsStart(agent, "create_post", exampleDraft), "completed")
	jobsAwait(t, agent, jobsStart(agent, "create_post", live), "failed").Want(rig.Args{"result.reason": "tier_capped"})
	erika.Groups = append(erika.Groups, "publishers")
	_, promoted, _ := oidcSignIn(t, node, provider, erika)
	node.Client().Bearer(promoted).Call("create_post", live)
	erika.EmailVerified = false
	_, unverified, _ := oidcSignIn(t, node, provider, erika)
	node.Client().Bearer(unverified).CallError("create_post", exampleDraft, "denied_by_rule", "Verify your address")
	node.Wpmcp("explain", "create_post", "--args", `{"title":"x"}`, "--claims", `{"groups":["sales"]}`, "--json").JSON().Want(rig.Args{"reason": "tier_capped"})

	// Behind a proxy that signs people in, nobody pastes anything.
	node.Reload(config(groups+"header X-Assertion", ""))
	_, second, _ := oidcSignIn(t, node, provider, &mockoidc.MockUser{Subject: "u2", Email: "<b>max@example.org"})
	proxied := author.with(author.client.Header("X-Assertion", second))
	proxied.send("GET", "/link", nil).Expect(200, "&lt;b&gt;max@example.org")
	proxied.submit("/link", "tiers", "read")
	node.Client().Bearer("the-proxys-own").Header("X-Assertion", second).Call("site_info", nil)
	node.Record(rig.Args{"tool": "site_info", "door": "jwt", "user": site.Author.Login})
	for _, request := range site.Requests() {
		rig.Lacks(t, rig.Encode(t, request.Header), access, id, second)
	}

	node.Reload(config(groups+"self_link off", ""))
	rig.Lacks(t, editor.get("/connect"), `/mcp/console/link"`)
	editor.post("/link", "jwt", id, "tiers", "read").Expect(404)
	agent.RPC("ping", nil).Expect(200)
	node.Wpmcp("client", "ban", provider.ClientID).OK()
	agent.RPC("ping", nil).Expect(403, "client_banned")
}
