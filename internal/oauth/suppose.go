package oauth

import (
	"cmp"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Suppose completes a made-up connection as its client would have made it, or refuses a client that may not connect.
func (srv *Server) Suppose(c *tokens.Connection) error {
	if client := srv.configured(c.ClientID); client != nil {
		c.Name, c.Digest, c.Grant.RedirectURI = client.Name, client.SecretDigest, cmp.Or(c.Grant.RedirectURI, client.RedirectURIs[0])
	} else if !IsDocument(c.ClientID) {
		c.ClientID = RegisteredPrefix + c.ClientID
	}
	if redirect := cmp.Or(c.Grant.RedirectURI, "http://localhost/"); !srv.allows(c.ClientID, redirect) {
		return fault.UnauthorizedClient.Errorf("The site's `oauth` block does not allow the client %q with the redirect_uri %s.", c.Name, redirect)
	}
	return nil
}
