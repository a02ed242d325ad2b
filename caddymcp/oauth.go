package caddymcp

import (
	"cmp"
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
	// Secret is best given as {env.*} or {file.*}. Default: none, for a public client.
	Secret string `json:"secret,omitempty"`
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
		if err = options.checkTrust(trust); err == nil {
			err = trust.provision(ctx)
		}
		if err != nil {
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
	secret, err := expand("secret", c.Secret)
	if client.SecretDigest = oauth.Digest(secret); err == nil && !globalPlaceholder.MatchString(secret) {
		err = checkSecret(secret)
	}
	return client, err
}

// routeOAuth finds the authorization server's page or the discovery document at a path, or nil.
func (h *Handler) routeOAuth(folder, endpoint, path string) page {
	return h.authorization.Route(oauth.Paths{Folder: folder, Endpoint: endpoint, Bare: h.base.Path}, path)
}
