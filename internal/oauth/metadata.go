package oauth

import (
	"net/http"
	"slices"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const (
	grantCode    = "authorization_code"
	grantRefresh = "refresh_token"
	authNone     = "none"
)

var (
	grantTypes    = []string{grantCode, grantRefresh}
	responseTypes = []string{"code"}
	authMethods   = []string{authNone, "client_secret_basic", "client_secret_post"}
)

// issuers are those whose tokens the site takes. Clients sign in with the first.
func issuers(req *gateway.Request) (list []string) {
	if req.Endpoint.Doors.OAuth {
		list = append(list, req.Issuer())
	}
	if provider := req.Endpoint.Doors.JWT; provider != nil {
		list = append(list, provider.Issuer)
	}
	return list
}

// describeResource is RFC 9728.
func describeResource(req *gateway.Request, w http.ResponseWriter, resource string) error {
	if req.ResourceMetadata() == "" {
		return errOff
	}
	sendJSON(w, http.StatusOK, struct {
		Resource string   `json:"resource"`
		Name     string   `json:"resource_name"`
		Servers  []string `json:"authorization_servers"`
		Scopes   []string `json:"scopes_supported"`
		Methods  []string `json:"bearer_methods_supported"`
	}{resource, page.Bare(req.URL), issuers(req), req.Endpoint.Doors.AdvertisedScopes(req.Endpoint.Allow), []string{"header"}})
	return nil
}

// serverMetadata is RFC 8414.
type serverMetadata struct {
	Issuer        string `json:"issuer"`
	Authorization string `json:"authorization_endpoint"`
	Token         string `json:"token_endpoint"`
	Registration  string `json:"registration_endpoint,omitzero"`
	Revocation    string `json:"revocation_endpoint"`

	Scopes         []string `json:"scopes_supported"`
	ResponseTypes  []string `json:"response_types_supported"`
	ResponseModes  []string `json:"response_modes_supported"`
	GrantTypes     []string `json:"grant_types_supported"`
	Challenges     []string `json:"code_challenge_methods_supported"`
	TokenAuth      []string `json:"token_endpoint_auth_methods_supported"`
	RevocationAuth []string `json:"revocation_endpoint_auth_methods_supported"`
	Documents      bool     `json:"client_id_metadata_document_supported,omitzero"`
	ISS            bool     `json:"authorization_response_iss_parameter_supported,omitzero"`

	// The TypeScript client refuses an OpenID document without these, although no ID token is ever issued.
	Keys              string   `json:"jwks_uri,omitzero"`
	SubjectTypes      []string `json:"subject_types_supported,omitzero"`
	IDTokenAlgorithms []string `json:"id_token_signing_alg_values_supported,omitzero"`
}

func (srv *Server) describeServer(req *gateway.Request, w http.ResponseWriter, openID bool) error {
	if !req.Endpoint.Doors.OAuth {
		return errOff
	}
	endpoint := req.EndpointURL()
	metadata := serverMetadata{
		Issuer: req.Issuer(), Authorization: endpoint + authorizePath, Token: endpoint + tokenPath, Revocation: endpoint + revokePath,
		Scopes: tokens.Scopes(req.Endpoint.Allow), ResponseTypes: responseTypes, ResponseModes: []string{"query"}, GrantTypes: grantTypes,
		Challenges: []string{"S256"}, TokenAuth: authMethods, RevocationAuth: authMethods, Documents: !srv.NoDocuments, ISS: !srv.HideISS,
	}
	if !srv.NoRegistration {
		metadata.Registration = endpoint + registerPath
	}
	if openID {
		metadata.Keys, metadata.SubjectTypes, metadata.IDTokenAlgorithms = endpoint+keysPath, []string{"public"}, []string{"RS256"}
	}
	sendJSON(w, http.StatusOK, metadata)
	return nil
}

// publicKeys is empty, since access tokens are signed with a key that only the gateway has.
func publicKeys(req *gateway.Request, w http.ResponseWriter, _ *http.Request) error {
	if !req.Endpoint.Doors.OAuth {
		return errOff
	}
	sendJSON(w, http.StatusOK, map[string][]string{"keys": {}})
	return nil
}

// describeEndpoint is /.well-known/mcp.json: where the endpoint is and how to sign in, and nothing that needs a credential.
func describeEndpoint(req *gateway.Request, w http.ResponseWriter, _ *http.Request) error {
	type authentication struct {
		Required bool     `json:"required"`
		Methods  []string `json:"methods"`
		Metadata string   `json:"resource_metadata,omitzero"`
		Servers  []string `json:"authorization_servers,omitzero"`
	}
	doors := []string{tokens.DoorOAuth, tokens.DoorToken, tokens.DoorJWT, tokens.DoorAppPassword}
	open := slices.DeleteFunc(doors, func(door string) bool { return req.Endpoint.Doors.Check(door) != nil })
	signIn := authentication{Required: true, Methods: open, Metadata: req.ResourceMetadata(), Servers: issuers(req)}
	sendJSON(w, http.StatusOK, struct {
		Name           string         `json:"name"`
		Endpoint       string         `json:"endpoint"`
		Transport      string         `json:"transport"`
		Versions       []string       `json:"protocol_versions"`
		Authentication authentication `json:"authentication"`
	}{page.Bare(req.URL), req.EndpointURL(), "streamable-http", mcp.Versions, signIn})
	return nil
}
