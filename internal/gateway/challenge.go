package gateway

import (
	"net/http"

	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// challenge tells a client that got a 401 how to sign in.
func (s *Site) challenge(header http.Header, denial *tokens.Denial) {
	if denial.Status != http.StatusUnauthorized {
		return
	}
	challenge := `Bearer realm="WordPress MCP"`
	if denial.Reason != tokens.ReasonAbsent {
		challenge += `, error="invalid_token"`
	}
	header["Www-Authenticate"] = []string{challenge}
}
