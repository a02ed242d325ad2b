// Package oauth is the gateway's OAuth 2.1 authorization server, with WordPress as its login:
//
//	discover → register → consent → sign in → redeem the code → refresh → revoke
//
// Client ids, pending consents and codes are sealed values, so nothing is stored before a person has signed in.
package oauth

import (
	"context"
	"net/http"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Server holds the operator's settings, and serves every site of one directive. It must not be copied once in use.
type Server struct {
	NoRegistration bool
	NoDocuments    bool // client ID metadata documents
	HideISS        bool // in the metadata; it is sent all the same

	Clients []Client // pre-registered
	// OnlyDocuments, if there are any, are the only metadata documents allowed.
	OnlyDocuments URLPatterns
	// RedirectHosts, if there are any, are the only hosts that other than pre-registered clients may return to.
	RedirectHosts HostPatterns
	Terms         tokens.Terms

	documents documents
}

// Page answers a request to a site.
type Page = func(*gateway.Request, http.ResponseWriter, *http.Request)

// The server's own paths, under the endpoint's.
const (
	authorizePath = "/oauth/authorize"
	callbackPath  = "/oauth" + signin.CallbackSuffix
	tokenPath     = "/oauth/token" //nolint:gosec // A path.
	registerPath  = "/oauth/register"
	revokePath    = "/oauth/revoke"
	keysPath      = "/oauth/jwks"
)

// charge counts one use against a quota. When that is spent, it gives the seconds to wait.
func charge(ctx context.Context, req *gateway.Request, name string, limit ratelimit.Limit) (wait int, err error) {
	verdict, err := req.Limiter.Admit(ctx, req.URL, ratelimit.Precondition{}, []ratelimit.Counter{{Name: name, Limit: limit}})
	return fault.Seconds(verdict.Wait), err
}

// Paths say where a site is on its host.
type Paths struct {
	Folder   string // "" at the root
	Endpoint string
	Bare     string // the endpoint's, without the folder
}

// Route finds the page at a path, or nil.
func (srv *Server) Route(at Paths, path string) Page {
	if before, name, ok := strings.Cut(path, "/.well-known/"); ok {
		return srv.routeWellKnown(at, before, name)
	}
	rest, ok := strings.CutPrefix(strings.TrimSuffix(path, "/"), at.Endpoint)
	if !ok {
		return nil
	}
	switch rest {
	case authorizePath:
		return forBrowser(srv.authorize)
	case callbackPath:
		return srv.callback
	case tokenPath:
		return forClient(http.MethodPost, srv.token)
	case registerPath:
		return forClient(http.MethodPost, srv.register)
	case revokePath:
		return forClient(http.MethodPost, srv.revoke)
	case keysPath:
		return forClient(http.MethodGet, publicKeys)
	}
	return nil
}

// routeWellKnown answers wherever clients look: with the site's or the endpoint's path before the well-known name,
// after it, or nowhere. Other paths may be another site's.
func (srv *Server) routeWellKnown(at Paths, before, rest string) Page {
	name, _, _ := strings.Cut(rest, "/")
	after := rest[len(name):]
	ours := []string{"", at.Folder, at.Endpoint, at.Bare}
	if !slices.Contains(ours, before) || !slices.Contains(ours, strings.TrimSuffix(after, "/")) {
		return nil
	}
	switch name {
	case "oauth-protected-resource":
		return forClient(http.MethodGet, func(req *gateway.Request, w http.ResponseWriter, _ *http.Request) error {
			// RFC 9728, section 3.3: the resource is spelled as in the URL that the client made from it.
			if trimmed := strings.TrimSuffix(after, "/"); before == "" && (trimmed == at.Endpoint || trimmed == at.Bare) {
				return describeResource(req, w, req.Origin()+after)
			}
			return describeResource(req, w, req.EndpointURL())
		})
	case "oauth-authorization-server", "openid-configuration":
		return forClient(http.MethodGet, func(req *gateway.Request, w http.ResponseWriter, _ *http.Request) error {
			return srv.describeServer(req, w, name == "openid-configuration")
		})
	case "mcp.json":
		return forClient(http.MethodGet, describeEndpoint)
	}
	return nil
}
