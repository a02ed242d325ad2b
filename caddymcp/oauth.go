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
	jwks          string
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

func (h *Handler) checkOAuth() error {
	switch {
	case h.OAuth != nil && !h.base.Doors.OAuth:
		return errors.New("there is an `oauth` block, but `auth` leaves that door closed: add oauth to `auth`, or remove the block")
	case h.JWT == nil && h.namesDoor(tokens.DoorJWT):
		return errors.New("`auth` names jwt, which needs a `jwt` block with the identity provider's `issuer`")
	}
	return nil
}

func (h *Handler) provisionOAuth(ctx caddy.Context) error {
	if door := h.base.Doors.JWT; door != nil {
		door.Keys = sharedKeySet(door.Issuer, h.jwks)
		door.Keys.LogTo(h.app.log)
		door.SelfLink = door.SelfLink && h.console != nil
	}
	for _, trust := range cmp.Or(h.OAuth, &OAuth{}).Trust {
		err := h.OAuth.checkTrust(trust)
		if err == nil {
			err = trust.provision(ctx)
		}
		if err != nil {
			return fmt.Errorf("oauth: %w", err)
		}
	}
	return nil
}

// server checks the options, all but Trust, and makes a server of them.
func (o *OAuth) server(v *values) *oauth.Server {
	server := &oauth.Server{
		NoRegistration: !v.on("registration", o.Registration, len(o.OnlyClients) == 0),
		NoDocuments:    !v.on("metadata_documents", o.MetadataDocuments, true),
		HideISS:        !v.on("advertise_iss", o.AdvertiseISS, true),
		Terms:          tokens.Terms{MaxAge: v.duration("max_age", o.MaxAge, 0)},
	}
	if !isOff(v.known("refresh_grace", o.RefreshGrace)) {
		server.Terms.Grace = v.duration("refresh_grace", o.RefreshGrace, 15*time.Minute)
	}
	var err error
	server.RedirectHosts, err = oauth.ParseHostPatterns(policy.Words(o.RedirectHosts...))
	v.check("redirect_hosts", err)
	server.OnlyDocuments = parseList(v, "only_clients takes the URLs of metadata documents, and pre-registered clients are always allowed", oauth.ParseURLPatterns, o.OnlyClients)
	if len(o.OnlyClients) > 0 && (server.NoDocuments || !server.NoRegistration) {
		v.failf("only_clients names metadata documents and turns registration off: remove it, or `metadata_documents off` and `registration on`")
	}
	for i, options := range o.Clients {
		if slices.ContainsFunc(o.Clients[:i], func(other OAuthClient) bool { return other.ID == options.ID }) {
			v.failf("client %s: it is given twice; keep one", options.ID)
		}
		server.Clients = append(server.Clients, options.compile(v))
	}
	return server
}

var clientID = regexp.MustCompile(`^[!-~]{1,256}$`)

func (c OAuthClient) compile(v *values) oauth.Client {
	option, client := "client "+c.ID, oauth.Client{ID: c.ID, Name: cmp.Or(c.Name, c.ID), RedirectURIs: c.RedirectURIs}
	if !clientID.MatchString(c.ID) || strings.HasPrefix(c.ID, oauth.RegisteredPrefix) {
		v.failf("%s: an id is 1 to 256 ASCII characters with no space, and does not begin with %s", option, oauth.RegisteredPrefix)
	}
	if len(c.RedirectURIs) == 0 {
		v.failf("%s: it needs `redirect_uris`, the addresses that it returns to", option)
	}
	for _, uri := range c.RedirectURIs {
		v.check(option, oauth.CheckRedirect(uri))
	}
	if c.Secret != "" {
		secret := v.text(option+": secret", c.Secret)
		if client.SecretDigest = oauth.Digest(secret); !globalPlaceholder.MatchString(secret) {
			v.check(option, checkSecret(secret))
		}
	}
	return client
}

// routeOAuth finds the authorization server's page or the discovery document at a path, or nil.
func (h *Handler) routeOAuth(folder, endpoint, path string) page {
	return h.authorization.Route(oauth.Paths{Folder: folder, Endpoint: endpoint, Bare: h.base.Path}, path)
}
