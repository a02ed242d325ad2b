package integration

import (
	"encoding/pem"
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// oauthHost serves documents over HTTPS on loopback, as a client's maker or an identity provider would.
type oauthHost struct {
	*httptest.Server
	env       []string // with which a node trusts it
	documents sync.Map // by path; a number is a status
	hits      atomic.Int64
	refusing  atomic.Bool
}

func newOAuthHost(t *testing.T) *oauthHost {
	t.Helper()
	host := new(oauthHost)
	host.Server = httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host.hits.Add(1)
		document, found := host.documents.Load(r.URL.Path)
		switch status, isStatus := document.(int); {
		case isStatus:
			w.WriteHeader(status)
		case r.URL.Path == "/moved.json":
			http.Redirect(w, r, "/client.json", http.StatusFound)
		case !found || host.refusing.Load():
			w.WriteHeader(http.StatusForbidden)
		default:
			if !strings.Contains(r.URL.Path, "cached") {
				w.Header().Set("Cache-Control", "no-cache")
			}
			fmt.Fprint(w, document)
		}
	}))
	t.Cleanup(host.Close)
	file := filepath.Join(t.TempDir(), "host.pem")
	rig.Equal(t, "writing the certificate", os.WriteFile(file, pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: host.Certificate().Raw}), 0o600), nil)
	host.env = []string{"SSL_CERT_FILE=" + file}
	return host
}

// describe serves a client's metadata document, and returns the client's id.
func (h *oauthHost) describe(t *testing.T, path string, changes rig.Args) string {
	t.Helper()
	document := rig.Args{"client_id": h.URL + path, "client_name": "Described client", "redirect_uris": []string{oauthWeb, "http://localhost/callback"}}
	maps.Copy(document, changes)
	h.documents.Store(path, "\ufeff"+rig.Encode(t, document)) // As some editors save it.
	return h.URL + path
}

func TestOAuthMetadataDocuments(t *testing.T) {
	t.Parallel()
	site, host := rig.NewSite(t), newOAuthHost(t)
	node := site.Serve(rig.Config{Env: host.env})
	app := oauthDiscover(t, site, node.Client()).as(host.describe(t, "/client.json", rig.Args{
		"token_endpoint_auth_method": "private_key_jwt", "token_endpoint_auth_methods_supported": []string{"none", "private_key_jwt"},
		"grant_types": []string{"authorization_code", "urn:ietf:params:oauth:grant-type:device_code"},
	}), oauthWeb)

	oauthProblem(t, app.ask(nil), 400, "private or reserved address")
	rig.Equal(t, "fetches from a private address", host.hits.Load(), 0)
	node.Reload(rig.Config{Options: "fetch_allow 127.0.0.1"})
	rig.Lacks(t, app.ask(nil).Expect(200, "Described client", "Described by <strong>"+host.Listener.Addr().String()).Body, `id="new"`)
	oauthProblem(t, app.as(app.id, "https://evil.test/callback").ask(nil), 400, "not an address that it registered")

	host.documents.Store("/page.json", "<html>")
	for id, words := range map[string]string{
		host.describe(t, "/borrowed.json", rig.Args{"client_id": app.id}):                           "not its own address",
		host.describe(t, "/script.json", rig.Args{"redirect_uris": []string{"javascript:x"}}):       "no redirect URI",
		host.describe(t, "/secret.json", rig.Args{"client_secret": "s"}):                            "hold no secret",
		host.describe(t, "/signed.json", rig.Args{"token_endpoint_auth_method": "private_key_jwt"}): "none",
		host.describe(t, "/large.json", rig.Args{"padding": strings.Repeat("x", 9000)}):             "too large",
		host.describe(t, "/nameless.json", rig.Args{"client_name": nil}):                            "no client_name",
		host.URL + "/page.json": "in JSON", host.URL + "/moved.json": "redirects", host.URL + "/absent.json": "403",
		host.URL: "no path", host.URL + "/a/../client.json": "dot segment", app.id + "#x": "fragment",
	} {
		oauthProblem(t, app.as(id, oauthWeb).ask(nil), 400, "bad_client_document", words)
	}

	cached, before := app.as(host.describe(t, "/cached.json", nil), oauthWeb), host.hits.Load()
	cached.ask(nil).Expect(200)
	cached.ask(nil).Expect(200)
	rig.Equal(t, "fetches of a document that may be cached", host.hits.Load()-before, 1)

	// The last good copy outlasts its host's refusal and a restart, and tokens need no fetch at all.
	code := app.code(site.Editor)
	host.refusing.Store(true)
	before = host.hits.Load()
	app.works(app.refresh(app.redeem(code, nil).Expect(200).JSON()).Expect(200).JSON())
	rig.Equal(t, "fetches for tokens", host.hits.Load()-before, 0)
	app.ask(nil).Expect(200)
	node.Configure(rig.Config{Options: "fetch_allow 127.0.0.1", Env: host.env})
	node.Restart()
	app.works(app.connect(site.Editor))
	oauthProblem(t, cached.ask(nil), 400, "403") // Nobody signed in with it, so it was not stored.

	// One address cannot flood the host, and its flood keeps nobody out.
	before = host.hits.Load()
	for i := range 40 {
		app.as(fmt.Sprint(host.URL, "/", i), oauthWeb).ask(nil)
	}
	if fetched := host.hits.Load() - before; fetched > 30 {
		t.Errorf("one address had %d documents fetched", fetched)
	}
	app.ask(nil).Expect(200)

	// A document that has changed wins over the copy.
	host.refusing.Store(false)
	host.describe(t, "/client.json", rig.Args{"redirect_uris": []string{"https://new.test/callback"}})
	app.client = app.client.From("127.0.0.2")
	oauthProblem(t, app.ask(nil), 400, "not an address that it registered")
	// So it does after a restart, while a bot filter answers in its place.
	host.documents.Store("/client.json", `{"error":"blocked"}`)
	node.Restart()
	oauthProblem(t, app.ask(nil), 400, "not an address that it registered")
	app.as(app.id, "https://new.test/callback").ask(nil).Expect(200)

	// The copy is kept also by a node that did not show the consent page.
	later := app.as(host.describe(t, "/later.json", nil), oauthWeb)
	callback := later.callbackURL(site.Author)
	node.Restart()
	later.visit(callback).Expect(303)
	host.refusing.Store(true)
	node.Restart()
	later.ask(nil).Expect(200)

	// 404 and 410 withdraw a document, and no outage brings its copy back. It works again once it is there.
	for _, status := range []int{http.StatusNotFound, http.StatusGone} {
		host.documents.Store("/later.json", status)
		oauthProblem(t, later.ask(nil), 400, "bad_client_document", http.StatusText(status))
		host.documents.Store("/later.json", http.StatusBadGateway)
		oauthProblem(t, later.ask(nil), 400, "bad_client_document")
		node.Restart()
		oauthProblem(t, later.ask(nil), 400, "bad_client_document")
		host.refusing.Store(false)
		host.describe(t, "/later.json", nil)
		later.ask(nil).Expect(200)
		host.refusing.Store(true)
		later.ask(nil).Expect(200)
	}
}

func TestOAuthOperatorsLimits(t *testing.T) {
	t.Parallel()
	site, host := rig.NewSite(t), newOAuthHost(t)
	const secret = "the desk's secret+/%"
	limit := func(lines ...string) rig.Config {
		return rig.Config{Env: append(host.env, "DESK_SECRET="+secret), Options: "fetch_allow 127.0.0.1\nallow write\ntrusted_ips 127.0.0.9\noauth {\n" +
			"client desk {\nname Help desk\nredirect_uris http://localhost/callback\nsecret {env.DESK_SECRET}\n}\n" + strings.Join(lines, "\n") + "\n}"}
	}
	document, outsider := host.describe(t, "/good/client.json", nil), host.describe(t, "/other/client.json", nil)
	node := site.Serve(limit("trust client desk 127.0.0.2", "trust client "+host.URL+"/good/* static 127.0.0.3/32", "trust redirect_uri https://hosted.test/mcp/* 127.0.0.4"))
	registered := oauthRegistered(t, node)
	desk, described := registered.as("desk", "http://localhost:7/callback"), registered.as(document, oauthWeb)
	desk.secret = secret
	rig.Lacks(t, desk.ask(nil).Expect(200, "Help desk", "Registered by whoever runs this site").Body, `id="new"`)
	rig.Lacks(t, node.AdminAPI("GET", "/config/", nil).Expect(200, "DESK_SECRET").Body, secret)

	// Each client writes from its own range and from the site's, and from nowhere else.
	held := map[string]rig.JSON{}
	for name, row := range map[string]struct {
		app oauthApp
		own string
	}{
		"desk":                    {desk, "127.0.0.2"},
		"described":               {described, "127.0.0.3"},
		"hosted":                  {registered.register("Hosted", "https://hosted.test/mcp/callback"), "127.0.0.4"},
		"a borrowed document":     {described.as(document, "http://localhost:7/callback"), ""},
		"a borrowed name and URI": {registered.register("desk", oauthWeb, "https://hosted.test/mcp/callback"), ""},
	} {
		held[name] = row.app.connect(site.Editor, "read", "write")
		for _, from := range []string{"127.0.0.2", "127.0.0.3", "127.0.0.4", "127.0.0.9"} {
			tools := strings.Join(row.app.agent(held[name]).From(from).Tools(), " ")
			rig.Equal(t, "whether "+name+" writes from "+from, strings.Contains(tools, "create_post"), from == row.own || from == "127.0.0.9")
		}
	}
	node.As(site.Editor, "read", "write").From("127.0.0.2").CallError("create_post", rig.Args{"title": "x"}, "trusted address")

	// A site may trust no address but a client's.
	alone := limit("trust redirect_uri https://hosted.test/mcp/* 127.0.0.4")
	alone.Options = strings.Replace(alone.Options, "trusted_ips 127.0.0.9\n", "", 1)
	node.Reload(alone)
	registered.agent(held["hosted"]).From("127.0.0.4").Call("create_post", rig.Args{"title": "x"})
	registered.agent(held["described"]).From("127.0.0.4").CallError("create_post", rig.Args{"title": "x"}, "trusted address")

	for _, sent := range []string{secret, url.QueryEscape(secret)} {
		request := desk.refreshRequest(held["desk"], url.Values{"client_id": nil, "client_secret": nil})
		request.SetBasicAuth("desk", sent)
		desk.client.Do(request).Expect(200)
	}
	desk.client.Do(desk.refreshRequest(held["desk"], url.Values{"client_id": nil, "client_secret": nil})).Expect(401, "invalid_client")
	own := registered.connect(site.Editor)

	node.Reload(limit("redirect_hosts *.Hosted.test cursor://"))
	registered.tryRegister(rig.Args{"redirect_uris": []string{oauthWeb}}).Expect(400, "invalid_redirect_uri", "*.hosted.test")
	registered.tryRegister(rig.Args{"redirect_uris": []string{"https://eu.hosted.test/x", "http://localhost/x", "cursor://a/b"}}).Expect(201).JSON().
		Want(rig.Args{"redirect_uris": []string{"https://eu.hosted.test/x", "cursor://a/b"}})
	oauthProblem(t, registered.ask(nil), 403, "does not allow the application")
	oauthProblem(t, described.ask(nil), 403, "does not allow the application")
	registered.refresh(own).Expect(400, "unauthorized_client")
	desk.ask(nil).Expect(200)

	node.Reload(limit("only_clients " + document))
	described.ask(nil).Expect(200)
	desk.ask(nil).Expect(200)
	before := host.hits.Load()
	oauthProblem(t, described.as(outsider, oauthWeb).ask(nil), 403, "does not allow the application")
	oauthProblem(t, registered.ask(nil), 403, "does not allow the application")

	node.Reload(limit("registration off", "metadata_documents off"))
	server := oauthDiscover(t, site, node.Client()).server
	rig.Equal(t, "what is advertised", server.Has("registration_endpoint") || server.Has("client_id_metadata_document_supported"), false)
	registered.tryRegister(rig.Args{"redirect_uris": []string{oauthWeb}}).Expect(403)
	oauthProblem(t, described.ask(nil), 403, "does not allow the application")
	rig.Equal(t, "fetches for clients that are not allowed", host.hits.Load()-before, 0)

	// A limit that is lifted has ended nothing. A lower max_age ends older connections at their next refresh.
	node.Reload(limit())
	registered.refresh(own).Expect(200)
	node.Reload(limit("max_age 1ms"))
	registered.refresh(own).Expect(400, "invalid_grant")
	registered.agent(own).RPC("ping", nil).Expect(401)
}
