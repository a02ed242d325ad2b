package doctor

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// checkSideDoors tries the ways around the gateway, as an agent would. It sends no real credential.
func (e *exam) checkSideDoors(ctx context.Context) Check {
	if e.index == nil || e.probe == nil || e.probe.redirects() {
		return e.after("rest_root", "public_url", "https", "redirects")
	}
	var open []string
	// WordPress's own refusal shows that a real password would have reached it.
	madeUp := http.Header{"Authorization": {wordpress.Basic("caddy-wpmcp-doctor", strings.Repeat("0", 24))}}
	if e.signIn && e.reaches(ctx, "/wp/v2/users/me", madeUp) {
		open = append(open, "application passwords sent straight to the REST API")
	}
	got, err := e.public.send(ctx, request{url: e.fileURL("xmlrpc.php"), body: xmlCall("demo.sayHello"), header: http.Header{"Content-Type": {"text/xml"}}})
	if err == nil && bytes.Contains(got.body, []byte("<methodResponse>")) {
		open = append(open, "XML-RPC")
	}
	for _, route := range e.pluginEndpoints(ctx) {
		if e.reaches(ctx, route, nil) {
			open = append(open, "a plugin's endpoint at "+route)
		}
	}
	if len(open) == 0 && e.index.URL != "" && !e.public.owns(e.index.URL) {
		return unchecked("Nothing goes around the gateway on this host. WordPress also answers at %.200s, which was not called.", e.index.URL).
			fix("Close application passwords and XML-RPC there, for all but the gateway.")
	}
	if len(open) == 0 {
		return ok("Application passwords, XML-RPC and plugins' MCP endpoints do not reach WordPress around the gateway.")
	}
	return warning("These ways go around the gateway, its policy and its trail: %s.", strings.Join(open, "; ")).
		fix("Add `lockdown` inside `wordpress_mcp`, with a `close` line for each plugin's endpoint. If it is there, check whether its `except` has this machine.")
}

// reaches reports whether a GET of a REST route, from outside, is answered by WordPress.
func (e *exam) reaches(ctx context.Context, route string, header http.Header) bool {
	return slices.ContainsFunc([]string{"/", "/index.php"}, func(file string) bool { // A cache may answer the first.
		got, err := e.public.send(ctx, request{url: e.Site.URL + file + "?_envelope=1&rest_route=" + url.QueryEscape(route), header: header})
		// Where stray output costs the REST server its headers, the envelope shows it.
		return err == nil && (wordpress.FromRESTServer(got.header) || bytes.Contains(got.body, []byte(`{"body":`)))
	})
}

// pluginEndpoints lists the first plain routes of the REST namespaces that are named after MCP.
func (e *exam) pluginEndpoints(ctx context.Context) (routes []string) {
	const most = 5
	for _, namespace := range e.index.Namespaces {
		if len(routes) >= most || !strings.Contains(strings.ToLower(namespace), "mcp") {
			continue
		}
		// A namespace without an index has no routes to try.
		index, _ := wordpress.Get[struct {
			Routes map[string]jsontext.Value `json:"routes"`
		}](ctx, e.Site.WordPress, "/"+namespace, nil)
		for _, route := range slices.Sorted(maps.Keys(index.Routes)) {
			if route != "/"+namespace && !strings.Contains(route, "(") {
				routes = append(routes, route)
			}
		}
	}
	return routes[:min(len(routes), most)]
}
