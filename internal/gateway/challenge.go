package gateway

import (
	"net/http"

	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Issuer names the site's authorization server. At a host's root it is the bare origin, which the oldest clients need.
func (s *Site) Issuer() string { return s.state.origin + s.folder }

// ResourceMetadata is the URL of the endpoint's RFC 9728 document, or "" when no door has a use for one.
func (s *Site) ResourceMetadata() string {
	const name = "/.well-known/oauth-protected-resource"
	switch doors := &s.Config.Doors; {
	case !doors.OAuth && doors.JWT == nil:
		return ""
	case s.folder != "":
		// The host's root may be another site's, or another server's.
		return s.Issuer() + name
	}
	return s.state.origin + name + s.EndpointPath()
}

// challenge tells a client that got a 401 how to sign in. It names every scope that the site allows, because clients
// ask for just those, and a person can grant only what was asked.
func (s *Site) challenge(header http.Header, denial *tokens.Denial) {
	if denial.Status != http.StatusUnauthorized {
		return
	}
	challenge := `Bearer realm="WordPress MCP"`
	if metadata := s.ResourceMetadata(); metadata != "" {
		challenge += `, resource_metadata="` + metadata + `", scope="` + tokens.Scope(s.Config.Allow) + `"`
	}
	if denial.Reason != tokens.ReasonAbsent {
		challenge += `, error="invalid_token"`
	}
	header["Www-Authenticate"] = []string{challenge}
}
