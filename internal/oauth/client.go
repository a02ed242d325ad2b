package oauth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"unicode"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Client is an application that may ask for access. The operator configured it, it registered itself, or its id is
// the URL of a document that describes it.
type Client struct {
	ID           string   `json:"-"` // as its connections have it: see ShortID
	Name         string   `json:"n"`
	RedirectURIs []string `json:"r"`
	SecretDigest []byte   `json:"s,omitzero"` // none for a public client
	Registered   int64    `json:"t,omitzero"` // when it registered itself, in Unix time
}

// Digest is what is kept of a client's secret.
func Digest(secret string) []byte {
	sum := sha256.Sum256([]byte(secret))
	return sum[:]
}

// RegisteredPrefix begins the id of every client that registered itself. The rest is the sealed Client.
const RegisteredPrefix = "dcr_"

// shortBytes is how much of its digest stands for a registered client's id.
const shortBytes = 16

func shortID(clientID string) string {
	if strings.HasPrefix(clientID, RegisteredPrefix) {
		return RegisteredPrefix + hex.EncodeToString(Digest(clientID)[:shortBytes])
	}
	return clientID
}

// ShortID shortens a registered client's id, which is too long to list or to carry through a sign-in, unless it is short already.
func ShortID(clientID string) string {
	if len(clientID) <= len(RegisteredPrefix)+2*shortBytes {
		return clientID
	}
	return shortID(clientID)
}

// IsDocument reports whether a client's id is the URL of its metadata document.
func IsDocument(clientID string) bool { return strings.HasPrefix(clientID, "https://") }

func clientPurpose(req *gateway.Request) string { return "oauth client " + req.URL }

func (srv *Server) configured(id string) *Client {
	if at := slices.IndexFunc(srv.Clients, func(c Client) bool { return c.ID == id }); at >= 0 {
		return &srv.Clients[at]
	}
	return nil
}

// allowsClient reports whether the operator's settings let in a client, by its short id.
func (srv *Server) allowsClient(id string) bool {
	switch {
	case srv.configured(id) != nil:
		return true
	case IsDocument(id):
		return !srv.NoDocuments && (len(srv.OnlyDocuments) == 0 || srv.OnlyDocuments.Match(id))
	}
	return strings.HasPrefix(id, RegisteredPrefix) && !srv.NoRegistration
}

// allows reports whether the operator's settings, as they are now, let a client return to the URI.
func (srv *Server) allows(id, redirectURI string) bool {
	if client := srv.configured(id); client != nil {
		return client.returnsTo(redirectURI)
	}
	return srv.allowsClient(id) && srv.RedirectHosts.allow(redirectURI)
}

func (c *Client) returnsTo(redirectURI string) bool {
	return slices.ContainsFunc(c.RedirectURIs, func(own string) bool { return sameRedirect(own, redirectURI) })
}

// Proven reports whether a connection is certainly of the client that it names: another one that gave the same id
// would have lacked the secret, or not have got the code.
func (srv *Server) Proven(c *tokens.Connection) bool {
	client := srv.configured(c.ClientID)
	return client != nil && client.SecretDigest != nil && len(c.Digest) > 0 || Vouches(c.Grant.RedirectURI)
}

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

var errUnknownClient = fault.InvalidClient.Page("This site does not know the application",
	"The application's client id is missing, or was not issued by this site.",
	"Remove this site from the application and add it again, so that it registers anew.").WithStatus(http.StatusBadRequest)

var errClientNotAllowed = fault.UnauthorizedClient.Page("This site does not allow the application",
	"Whoever runs this site has limited which applications may connect, and where they may send you back to.",
	"Use another application, or ask them to allow this one.").WithStatus(http.StatusForbidden)

var errClientBanned = fault.UnauthorizedClient.Page("This application is banned",
	"Whoever runs this site has banned this application.",
	"Use another application, or ask them why.").WithStatus(http.StatusForbidden)

// checkKnown refuses a client's id that the site neither has nor issued.
func (srv *Server) checkKnown(ctx context.Context, req *gateway.Request, id string) error {
	sealed, registered := strings.CutPrefix(id, RegisteredPrefix)
	if id == "" || IsDocument(id) || srv.configured(id) != nil {
		return nil
	}
	if registered {
		if _, err := keyring.OpenText[Client](ctx, req.Keys, clientPurpose(req), sealed); !errors.Is(err, keyring.ErrInvalid) {
			return err
		}
	}
	return fault.InvalidClient.Errorf("This site does not know the client_id. Register again.")
}

func (srv *Server) findClient(ctx context.Context, req *gateway.Request, id string) (Client, error) {
	if req.Banned(shortID(id)) { // Its document is not even fetched.
		return Client{}, errClientBanned
	}
	if client := srv.configured(id); client != nil {
		return *client, nil
	}
	sealed, registered := strings.CutPrefix(id, RegisteredPrefix)
	switch {
	case !registered && !IsDocument(id):
		return Client{}, errUnknownClient
	case !srv.allowsClient(id):
		return Client{}, errClientNotAllowed
	case !registered:
		return srv.documents.client(ctx, req, id)
	}
	client, err := keyring.OpenText[Client](ctx, req.Keys, clientPurpose(req), sealed)
	if errors.Is(err, keyring.ErrInvalid) {
		err = errUnknownClient
	}
	client.ID = shortID(id)
	return client, err
}

// cleanName makes one short line of what a client calls itself, with nothing that hides or reorders text.
func cleanName(name string) string {
	name = strings.Map(func(r rune) rune {
		if !unicode.IsSpace(r) && !unicode.IsGraphic(r) {
			return -1
		}
		return r
	}, name)
	return cmp.Or(strings.TrimSpace(fmt.Sprintf("%.80s", strings.Join(strings.Fields(name), " "))), "Unnamed application")
}
