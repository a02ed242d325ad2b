package caddymcp

import (
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"slices"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddywpmcp/caddy-wpmcp/internal/oauth"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// ClientTrust trusts addresses for the connections of one client, which is named in one of two ways.
type ClientTrust struct {
	// Client is a pre-registered id, or the URL of a metadata document, which may end in /*.
	Client string `json:"client,omitempty"`
	// RedirectURI is an https one, which may end in /*. It names a client that registers itself.
	RedirectURI string `json:"redirect_uri,omitempty"`
	// IPs and SourcesRaw are as the handler's TrustedIPs and TrustedSourcesRaw.
	IPs        []Setting            `json:"ips,omitempty"`
	SourcesRaw []stdjson.RawMessage `json:"ip_sources,omitempty" caddy:"namespace=http.ip_sources inline_key=source"`

	trusts func(policy.Address) bool
}

// checkTrust refuses to tie trust to a name that any client could give.
func (o *OAuth) checkTrust(t *ClientTrust) error {
	if t == nil || (t.Client == "") == (t.RedirectURI == "") || len(t.IPs)+len(t.SourcesRaw) == 0 {
		return errors.New("trust needs either a client or a redirect_uri, and then its ranges")
	}
	at := slices.IndexFunc(o.Clients, func(c OAuthClient) bool { return c.ID == t.Client })
	_, err := oauth.ParseURLPatterns(t.Client + t.RedirectURI)
	switch {
	case at >= 0 && o.Clients[at].Secret == "" && !slices.ContainsFunc(o.Clients[at].RedirectURIs, oauth.Vouches):
		return fmt.Errorf("trust: any program could claim to be the client %s; give it a `secret`, or an https redirect URI", t.Client)
	case at >= 0:
		return nil
	case t.Client != "" && !oauth.IsDocument(t.Client):
		return fmt.Errorf("trust: there is no client %q; name a pre-registered id or a metadata document's URL, since a client chooses its own name", t.Client)
	case err == nil && t.RedirectURI != "" && !oauth.Vouches(t.RedirectURI):
		return fmt.Errorf("trust: any program could receive a code at %s; name an https redirect URI on the client's own server", t.RedirectURI)
	}
	return err
}

// provision reads the ranges as a handler reads its trusted_ips.
func (t *ClientTrust) provision(ctx caddy.Context) error {
	sources, err := loadIPSources(ctx, t, "SourcesRaw")
	v := &values{expand: func(_, text string) (string, error) { return caddy.NewReplacer().ReplaceKnown(text, ""), nil }}
	t.trusts = v.addresses("trust", t.IPs, sources)
	return cmp.Or(v.err, err)
}

// trustsClients reports whether any client has trusted addresses of its own.
func (h *Handler) trustsClients() bool { return h.OAuth != nil && len(h.OAuth.Trust) > 0 }

// trustsClient reports whether the address is a trusted one for the connection's client.
func (h *Handler) trustsClient(address policy.Address, c *tokens.Connection) bool {
	return c.Door == tokens.DoorOAuth && h.trustsClients() && slices.ContainsFunc(h.OAuth.Trust, func(t *ClientTrust) bool {
		named := t.Client == c.ClientID || oauth.IsDocument(t.Client) && oauth.URLPatterns{t.Client}.Match(c.ClientID) ||
			oauth.URLPatterns{t.RedirectURI}.Match(c.Grant.RedirectURI)
		return named && t.trusts(address) && h.authorization.Proven(c)
	})
}
