package oauth

import (
	"crypto/rand"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
)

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
func (srv *Server) register(req *gateway.Request, w http.ResponseWriter, r *http.Request) error {
	if srv.NoRegistration {
		return fault.AccessDenied.Errorf("This site does not let clients register themselves. Ask its operator for a client id.")
	}
	body, tooMuch := mcp.ReadBytes(w, r, maxBody)
	if tooMuch != nil {
		return tooMuch
	}
	var asked clientMetadata
	if json.Unmarshal(body, &asked) != nil {
		return fault.InvalidClientMetadata.Errorf("The body must be one JSON object, with redirect_uris as a list of strings and client_name as a string.")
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
	sealed, err := keyring.SealText(r.Context(), req.Keys, clientPurpose(req), client)
	if err != nil {
		return err
	}
	answer.ID = RegisteredPrefix + sealed
	sendJSON(w, http.StatusCreated, answer)
	return nil
}

// registerRedirects refuses a list with an unsafe URI in it, and leaves out those that only the operator rules out.
func (srv *Server) registerRedirects(asked []string) (allowed []string, err error) {
	if len(asked) == 0 || len(strings.Join(asked, `","`)) > maxRedirectBytes {
		return nil, fault.InvalidRedirectURI.Errorf("redirect_uris must list at least one URI, and at most %d bytes of them.", maxRedirectBytes)
	}
	for _, uri := range asked {
		if err := CheckRedirect(uri); err != nil {
			return nil, fault.InvalidRedirectURI.Errorf("Nothing was registered, because %v.", err)
		}
		if srv.RedirectHosts.allow(uri) {
			allowed = append(allowed, uri)
		}
	}
	if len(allowed) == 0 {
		return nil, fault.InvalidRedirectURI.Errorf("This site lets clients return only to %s. Its operator can add to redirect_hosts.", strings.Join(srv.RedirectHosts, ", "))
	}
	return allowed, nil
}
