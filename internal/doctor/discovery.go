package doctor

import (
	"context"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

var resourceMetadata = regexp.MustCompile(`resource_metadata="([^"]+)"`)

const fixDiscovery = "Let /.well-known/ reach Caddy unchanged and uncached: many proxies and hosts deny or keep paths that start with a dot."

// checkDiscovery follows the documents as a client does before it signs in with OAuth.
func (e *exam) checkDiscovery(ctx context.Context) Check {
	if !e.gateway {
		return e.after("endpoint")
	}
	pointer := resourceMetadata.FindStringSubmatch(e.probe.header.Get("Www-Authenticate"))
	switch {
	case pointer == nil && e.Site.Endpoint.Doors.OAuth:
		return broken("The 401 does not point to the resource's metadata.").fix("Let the WWW-Authenticate header through the proxy unchanged.")
	case pointer == nil:
		return ok("OAuth is off, so clients need no discovery documents.")
	}
	resource, err := document[struct {
		Resource string   `json:"resource"`
		Servers  []string `json:"authorization_servers"`
	}](ctx, e.public, pointer[1])
	switch {
	case err != nil:
		return broken("%v.", err).fix(fixDiscovery)
	case resource.Resource != e.Site.EndpointURL() || len(resource.Servers) == 0:
		return broken("%s describes %.200q, and not this endpoint.", pointer[1], resource.Resource).fix(fixDiscovery)
	}
	own := slices.IndexFunc(resource.Servers, e.public.owns)
	if own < 0 {
		return ok("The resource's metadata names %.200s, which is on another host and was not called.", resource.Servers[0])
	}
	return e.checkIssuer(ctx, resource.Servers[own])
}

// authorizationServer is the part of RFC 8414's metadata that a sign-in needs.
type authorizationServer struct {
	Issuer        string `json:"issuer"`
	Registration  string `json:"registration_endpoint"`
	Authorization string `json:"authorization_endpoint"`
	Token         string `json:"token_endpoint"`
}

// checkIssuer tries the addresses of an issuer's metadata in the order that MCP gives.
func (e *exam) checkIssuer(ctx context.Context, issuer string) Check {
	origin := e.Site.Origin()
	path := strings.TrimSuffix(strings.TrimPrefix(issuer, origin), "/")
	first := origin + "/.well-known/oauth-authorization-server" + path
	var failure error
	for _, target := range slices.Compact([]string{first, origin + "/.well-known/openid-configuration" + path, origin + path + "/.well-known/openid-configuration"}) {
		server, err := document[authorizationServer](ctx, e.public, target)
		if err == nil && server.Issuer == issuer {
			e.server = server
		}
		switch {
		case err == nil && server.Issuer != issuer:
			return broken("%s names the issuer %.200q, and not %s.", target, server.Issuer, issuer).fix(fixDiscovery)
		case err == nil && failure != nil:
			return warning("%v. Only clients that go on to %s can sign in.", failure, target).fix(fixDiscovery)
		case err == nil:
			return ok("The metadata of the resource and of its authorization server are served, and agree.")
		case failure == nil:
			failure = err
		}
	}
	return broken("%v.", failure).fix(fixDiscovery)
}

func document[T any](ctx context.Context, p *public, target string) (value T, err error) {
	got, err := p.send(ctx, request{url: target})
	if err != nil {
		return value, fmt.Errorf("%s does not answer: %w", target, err)
	}
	if got.status != http.StatusOK || json.Unmarshal(got.body, &value) != nil {
		return value, fmt.Errorf("%s is not the gateway's document: it gives %s", target, got.describe())
	}
	return value, nil
}
