package gateway

import (
	"net/http"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// Issuer names the site's authorization server. At a host's root it is the bare origin, which the oldest clients need.
func (req *Request) Issuer() string { return req.Origin() + req.folder }

// ResourceMetadata is the URL of the endpoint's RFC 9728 document, or "" when no door has a use for one.
func (req *Request) ResourceMetadata() string {
	const name = "/.well-known/oauth-protected-resource"
	switch doors := &req.Endpoint.Doors; {
	case !doors.OAuth && doors.JWT == nil:
		return ""
	case req.folder != "":
		// The host's root may be another site's, or another server's.
		return req.Issuer() + name
	}
	return req.Origin() + name + req.EndpointPath()
}

// challenge tells a client that got a 401 how to sign in. It names every scope that the site allows, because clients
// ask for just those, and a person can grant only what was asked.
func (req *Request) challenge(header http.Header, denial *fault.Error) {
	if denial.Status != http.StatusUnauthorized {
		return
	}
	challenge := `Bearer realm="WordPress MCP"`
	if metadata := req.ResourceMetadata(); metadata != "" {
		challenge += `, resource_metadata="` + metadata + `", scope="` + strings.Join(req.Endpoint.Doors.AdvertisedScopes(req.Endpoint.Allow), " ") + `"`
	}
	if denial.Reason != fault.NoCredential {
		challenge += `, error="invalid_token"`
	}
	header["Www-Authenticate"] = []string{challenge}
}
