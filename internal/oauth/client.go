package oauth

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Client is an application that may ask for access. The operator configured it, it registered itself, or its id is
// the URL of a document that describes it.
type Client struct {
	ID           string   `json:"-"` // as its connections have it: see shortID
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

// shortID shortens a registered client's id, which is too long to list or to carry through a sign-in.
func shortID(clientID string) string {
	if strings.HasPrefix(clientID, RegisteredPrefix) {
		return RegisteredPrefix + hex.EncodeToString(Digest(clientID)[:16])
	}
	return clientID
}

// IsDocument reports whether a client's id is the URL of its metadata document.
func IsDocument(clientID string) bool { return strings.HasPrefix(clientID, "https://") }

func clientPurpose(s *gateway.Site) string { return "oauth client " + s.URL }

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

var errUnknownClient = &page.Problem{
	Status: http.StatusBadRequest, Reason: "invalid_client", Title: "This site does not know the application",
	Message: "The application's client id is missing, or was not issued by this site.",
	Remedy:  "Remove this site from the application and add it again, so that it registers anew.",
}

var errClientNotAllowed = &page.Problem{
	Status: http.StatusForbidden, Reason: "unauthorized_client", Title: "This site does not allow the application",
	Message: "Whoever runs this site has limited which applications may connect, and where they may send you back to.",
	Remedy:  "Use another application, or ask them to allow this one.",
}

func (srv *Server) findClient(ctx context.Context, s *gateway.Site, id string) (Client, error) {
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
		return srv.documents.client(ctx, s, id)
	}
	client, err := keyring.OpenText[Client](ctx, s.Keys, clientPurpose(s), sealed)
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

// clientMetadata is the part of RFC 7591's that is of use here.
type clientMetadata struct {
	ID           string   `json:"client_id"`
	Name         string   `json:"client_name"`
	RedirectURIs []string `json:"redirect_uris"`
	AuthMethod   string   `json:"token_endpoint_auth_method"`
	Secret       string   `json:"client_secret,omitzero"`
}

// maxRedirectBytes bounds a registered client's id, which must fit into a URL.
const maxRedirectBytes = 3 << 10

// register is RFC 7591. It stores nothing, so it needs no limit that could keep anybody out.
func (srv *Server) register(s *gateway.Site, w http.ResponseWriter, r *http.Request) error {
	if srv.NoRegistration {
		return refuse("access_denied", "This site does not let clients register themselves. Ask its operator for a client id.").with(http.StatusForbidden)
	}
	body, tooMuch := mcp.ReadBytes(w, r, maxBody)
	if tooMuch != nil {
		return tooMuch
	}
	var asked clientMetadata
	if json.Unmarshal(body, &asked) != nil {
		return refuse("invalid_client_metadata", "The body must be one JSON object, with redirect_uris as a list of strings and client_name as a string.")
	}
	redirects, err := srv.registerRedirects(asked.RedirectURIs)
	if err != nil {
		return err
	}
	client := Client{Name: cleanName(asked.Name), RedirectURIs: redirects, Registered: time.Now().Unix()}
	answer := struct {
		clientMetadata
		Issued        int64    `json:"client_id_issued_at"`
		SecretExpires *int     `json:"client_secret_expires_at,omitzero"`
		GrantTypes    []string `json:"grant_types"`
		ResponseTypes []string `json:"response_types"`
	}{clientMetadata{Name: client.Name, RedirectURIs: redirects, AuthMethod: authNone}, client.Registered, nil, grantTypes, responseTypes}
	if asked.AuthMethod != authNone && slices.Contains(authMethods, asked.AuthMethod) {
		answer.AuthMethod, answer.Secret, answer.SecretExpires = asked.AuthMethod, rand.Text()+rand.Text(), new(int)
		client.SecretDigest = Digest(answer.Secret)
	}
	sealed, err := keyring.SealText(r.Context(), s.Keys, clientPurpose(s), client)
	if err != nil {
		return err
	}
	answer.ID = RegisteredPrefix + sealed
	sendJSON(w, http.StatusCreated, answer)
	return nil
}

// registerRedirects refuses a list with an unsafe URI in it, and leaves out those that only the operator rules out.
func (srv *Server) registerRedirects(asked []string) (allowed []string, err error) {
	const code = "invalid_redirect_uri"
	if len(asked) == 0 || len(strings.Join(asked, `","`)) > maxRedirectBytes {
		return nil, refuse(code, "redirect_uris must list at least one URI, and at most %d bytes of them.", maxRedirectBytes)
	}
	for _, uri := range asked {
		if err := CheckRedirect(uri); err != nil {
			return nil, refuse(code, "Nothing was registered, because %v.", err)
		}
		if srv.RedirectHosts.allow(uri) {
			allowed = append(allowed, uri)
		}
	}
	if len(allowed) == 0 {
		return nil, refuse(code, "This site lets clients return only to %s. Its operator can add to redirect_hosts.", strings.Join(srv.RedirectHosts, ", "))
	}
	return allowed, nil
}
