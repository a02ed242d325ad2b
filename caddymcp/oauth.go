package caddymcp

import (
	"cmp"
	stdjson "encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddyserver/caddy/v2"

	"github.com/caddywpmcp/caddy-wpmcp/internal/oauth"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// OAuthOptions are the handler's options for the oauth and jwt doors.
type OAuthOptions struct {
	// OAuth limits the gateway's own authorization server. Default: any client may ask.
	OAuth *OAuth `json:"oauth,omitempty"`
	// JWT opens the jwt door.
	JWT *JWT `json:"jwt,omitempty"`

	authorization *oauth.Server
}

// OAuth holds the authorization server's options.
type OAuth struct {
	// Registration off keeps clients from registering themselves. Default: on, unless OnlyClients is set.
	Registration Setting `json:"registration,omitempty"`
	// MetadataDocuments off refuses clients whose id is a URL. Default: on.
	MetadataDocuments Setting `json:"metadata_documents,omitempty"`
	// AdvertiseISS off leaves RFC 9207 out of the metadata, for clients that it breaks. Default: on.
	AdvertiseISS Setting `json:"advertise_iss,omitempty"`
	// Clients are pre-registered.
	Clients []OAuthClient `json:"clients,omitempty"`
	// OnlyClients are the URLs of the only metadata documents allowed, each of which may end in /*. Default: all.
	OnlyClients []string `json:"only_clients,omitempty"`
	// RedirectHosts are the only places to which clients that are not pre-registered may return. Default: all.
	RedirectHosts []string `json:"redirect_hosts,omitempty"`
	// MaxAge ends a connection however much it is used. Default: none.
	MaxAge Setting `json:"max_age,omitempty"`
	// RefreshGrace is how long a spent refresh token still works, or off. Default: 15m.
	RefreshGrace Setting `json:"refresh_grace,omitempty"`
	// Trust gives clients trusted addresses of their own.
	Trust []*ClientTrust `json:"trust,omitempty"`
}

// OAuthClient is a pre-registered client.
type OAuthClient struct {
	ID string `json:"id"`
	// Name is shown on the consent page. Default: the ID.
	Name         string   `json:"name,omitempty"`
	RedirectURIs []string `json:"redirect_uris"`
	// Secret must be {env.*} or {file.*}. Default: none, for a public client.
	Secret string `json:"secret,omitempty"`
}

// ClientTrust trusts addresses for the connections of one client, which is named in one of two ways.
type ClientTrust struct {
	// Client is a pre-registered id, or the URL of a metadata document, which may end in /*.
	Client string `json:"client,omitempty"`
	// RedirectURI is an https one, which may end in /*. It names a client that registers itself.
	RedirectURI string `json:"redirect_uri,omitempty"`
	// IPs and SourcesRaw are as the handler's TrustedIPs and TrustedSourcesRaw.
	IPs        []Setting            `json:"ips,omitempty"`
	SourcesRaw []stdjson.RawMessage `json:"ip_sources,omitempty"`

	trusts func(policy.Address, *tokens.Connection) bool
}

// expander fills in the global placeholders of an option's text.
type expander func(option, text string) (string, error)

func (h *Handler) checkOAuth() error {
	switch {
	case h.OAuth != nil && !h.base.Doors.OAuth:
		return errors.New("there is an `oauth` block, but `auth` leaves that door closed: add oauth to `auth`, or remove the block")
	case h.JWT == nil && h.namesDoor(tokens.DoorJWT):
		return errors.New("`auth` names jwt, which needs a `jwt` block with the identity provider's `issuer`")
	}
	return nil
}

func (h *Handler) provisionOAuth(ctx caddy.Context) (err error) {
	options := cmp.Or(h.OAuth, &OAuth{})
	if h.authorization, err = options.server(expandSecret); err != nil {
		return fmt.Errorf("oauth: %w", err)
	}
	for _, trust := range options.Trust {
		if err := cmp.Or(options.checkTrust(trust), trust.provision(ctx)); err != nil {
			return fmt.Errorf("oauth: %w", err)
		}
	}
	if h.JWT != nil {
		h.base.Doors.JWT, err = h.JWT.open(h.app.log)
	}
	return err
}

// server checks the options, all but Trust, and makes a server of them.
func (o *OAuth) server(expand expander) (*oauth.Server, error) {
	v := &values{fill: func(s Setting) string { return strings.TrimSpace(string(s)) }}
	server := &oauth.Server{
		NoRegistration: v.off("registration", o.Registration) || len(o.OnlyClients) > 0,
		NoDocuments:    v.off("metadata_documents", o.MetadataDocuments),
		HideISS:        v.off("advertise_iss", o.AdvertiseISS),
		Terms:          tokens.Terms{MaxAge: v.duration("max_age", o.MaxAge, 0)},
	}
	if !strings.EqualFold(v.fill(o.RefreshGrace), "off") {
		server.Terms.Grace = v.duration("refresh_grace", o.RefreshGrace, 15*time.Minute)
	}
	var hostsErr, onlyErr error
	server.RedirectHosts, hostsErr = oauth.ParseHostPatterns(policy.Words(o.RedirectHosts...))
	if server.OnlyDocuments, onlyErr = oauth.ParseURLPatterns(o.OnlyClients...); onlyErr != nil {
		onlyErr = fmt.Errorf("only_clients takes the URLs of metadata documents, and pre-registered clients are always allowed: %w", onlyErr)
	} else if len(o.OnlyClients) > 0 && (server.NoDocuments || o.Registration != "" && !v.off("registration", o.Registration)) {
		onlyErr = errors.New("only_clients names metadata documents and turns registration off: remove it, or `metadata_documents off` and `registration on`")
	}
	for i, options := range o.Clients {
		client, err := options.client(expand)
		if slices.ContainsFunc(o.Clients[:i], func(other OAuthClient) bool { return other.ID == options.ID }) {
			err = errors.New("it is given twice; keep one")
		}
		if err != nil {
			return nil, fmt.Errorf("client %s: %w", options.ID, err)
		}
		server.Clients = append(server.Clients, client)
	}
	return server, cmp.Or(v.err, hostsErr, onlyErr)
}

// off reads a switch that is on by default.
func (v *values) off(option string, s Setting) bool {
	text := cmp.Or(v.fill(s), "on")
	on, known := onOrOff(text)
	if !known {
		v.err = cmp.Or(v.err, fmt.Errorf("%s is %q: write on or off", option, text))
	}
	return !on
}

var clientID = regexp.MustCompile(`^[!-~]{1,256}$`)

func (c OAuthClient) client(expand expander) (oauth.Client, error) {
	client := oauth.Client{ID: c.ID, Name: cmp.Or(c.Name, c.ID), RedirectURIs: c.RedirectURIs}
	if !clientID.MatchString(c.ID) || strings.HasPrefix(c.ID, oauth.RegisteredPrefix) {
		return client, fmt.Errorf("an id is 1 to 256 ASCII characters with no space, and does not begin with %s", oauth.RegisteredPrefix)
	}
	if len(c.RedirectURIs) == 0 {
		return client, errors.New("it needs `redirect_uris`, the addresses that it returns to")
	}
	for _, uri := range c.RedirectURIs {
		if err := oauth.CheckRedirect(uri); err != nil {
			return client, err
		}
	}
	if c.Secret == "" {
		return client, nil
	}
	if err := hidden("secret", c.Secret); err != nil {
		return client, err
	}
	secret, err := expand("secret", c.Secret)
	if client.SecretDigest = oauth.Digest(secret); err == nil && !globalPlaceholder.MatchString(secret) {
		err = checkSecret(secret)
	}
	return client, err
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
func (t *ClientTrust) provision(ctx caddy.Context) (err error) {
	if t == nil {
		return nil
	}
	own := &Handler{TrustedSourcesRaw: t.SourcesRaw}
	v := &values{fill: func(s Setting) string { return caddy.NewReplacer().ReplaceKnown(string(s), "") }}
	t.trusts, err = own.trust(v.words(t.IPs))
	return cmp.Or(err, own.provisionSources(ctx))
}

// trustsClients reports whether any client has trusted addresses of its own.
func (h *Handler) trustsClients() bool { return h.OAuth != nil && len(h.OAuth.Trust) > 0 }

// trustsClient reports whether the address is a trusted one for the connection's client.
func (h *Handler) trustsClient(address policy.Address, c *tokens.Connection) bool {
	return c.Door == tokens.DoorOAuth && h.trustsClients() && slices.ContainsFunc(h.OAuth.Trust, func(t *ClientTrust) bool {
		named := t.Client == c.ClientID || oauth.IsDocument(t.Client) && oauth.URLPatterns{t.Client}.Match(c.ClientID) ||
			oauth.URLPatterns{t.RedirectURI}.Match(c.Grant.RedirectURI)
		return named && t.trusts(address, nil) && h.authorization.Proven(c)
	})
}

// routeOAuth finds the authorization server's page or the discovery document at a path, or nil.
func (h *Handler) routeOAuth(folder, endpoint, path string) page {
	return h.authorization.Route(oauth.Paths{Folder: folder, Endpoint: endpoint, Bare: h.base.Path}, path)
}
