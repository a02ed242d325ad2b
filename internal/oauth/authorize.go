package oauth

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// maxState leaves the URL of WordPress's login, which holds it, under the 8 KB that web servers allow.
const maxState = 2048

// request is a client's request for access, checked. It is sealed into the consent form, and then into the sign-in.
type request struct {
	ClientID     string `json:"c"`
	ClientName   string `json:"n"`
	SecretDigest []byte `json:"s,omitzero"`
	RedirectURI  string `json:"r"`
	State        string `json:"t,omitzero"`
	Challenge    string `json:"p"`
	// Tiers are those that are offered, and after the consent those that were chosen.
	Tiers policy.Tiers `json:"g"`
}

func (q *request) connection() tokens.Connection {
	return tokens.Connection{
		Door: tokens.DoorOAuth, Name: q.ClientName, ClientID: q.ClientID, Digest: q.SecretDigest,
		Tiers: q.Tiers, Grant: tokens.Grant{RedirectURI: q.RedirectURI},
	}
}

// answer is the URL that takes the browser back to the client. It always has iss, as RFC 9207 asks.
func (q *request) answer(req *gateway.Request, values url.Values) string {
	values.Set("iss", req.Issuer())
	if q.State != "" {
		values.Set("state", q.State)
	}
	return withQuery(q.RedirectURI, values)
}

func (q *request) refusal(req *gateway.Request, refused *fault.Error) string {
	return q.answer(req, url.Values{"error": {string(refused.Reason)}, "error_description": {description(refused)}})
}

// wayBack lets a person tell the client of a failure, so that it stops waiting.
func (q *request) wayBack(req *gateway.Request, refused *fault.Error) fault.Link {
	u, err := parseRedirect(q.RedirectURI)
	if err != nil {
		return fault.Link{}
	}
	return fault.Link{Label: "Return to " + destination(u), URL: q.refusal(req, refused)}
}

// failure is the page for an error that ends the sign-in, with the way back.
func (q *request) failure(req *gateway.Request, err error) *fault.Error {
	problem := page.Explain(err)
	problem.Link = q.wayBack(req, fault.AccessDenied.Errorf("%s", problem.Message))
	return problem
}

var errOffPage = fault.DoorClosed.Page("This site does not offer this sign-in",
	"OAuth is turned off for this site.",
	"Connect with a token, or ask whoever runs this site to add `oauth` to its `auth` option.").WithStatus(http.StatusNotFound)

// checkOpen refuses new connections while OAuth is off or the site is paused.
func checkOpen(req *gateway.Request, r *http.Request) error {
	if !req.Endpoint.Doors.OAuth {
		return errOffPage
	}
	switches, err := req.Switches(r.Context())
	if switches.Operator == site.PauseAll || switches.Owner == site.PauseAll {
		return fault.Paused.Page("This site is paused",
			"Whoever runs this site has paused all access by applications.",
			"Try again when they have resumed it.")
	}
	return err
}

// authorize shows the consent page, and takes its form.
func (srv *Server) authorize(req *gateway.Request, w http.ResponseWriter, r *http.Request) error {
	if r.Method == http.MethodPost {
		return srv.decide(req, w, r)
	}
	if err := checkOpen(req, r); err != nil {
		return err
	}
	query, malformed := url.ParseQuery(r.URL.RawQuery)
	client, err := srv.findClient(r.Context(), req, query.Get("client_id"))
	if err != nil {
		return err
	}
	q := request{ClientID: client.ID, ClientName: client.Name, SecretDigest: client.SecretDigest, State: query.Get("state"), Challenge: query.Get("code_challenge")}
	if q.RedirectURI, err = srv.chooseRedirect(&client, query["redirect_uri"]); err != nil {
		return err
	}
	if req.Banned(q.RedirectURI) {
		return errClientBanned
	}
	if malformed != nil { // The parser has dropped a parameter, which may be the scope or the resource.
		return srv.turnAway(req, w, &q, fault.InvalidRequest.Errorf("A parameter holds a ; or a %% that is not percent-encoded."))
	}
	if refused := checkRequest(req, query); refused != nil {
		return srv.turnAway(req, w, &q, refused)
	}
	q.Tiers = req.Endpoint.Allow & req.Endpoint.Roles.Highest()
	if asked, _ := tokens.ParseScope(query.Get("scope")); asked != 0 {
		q.Tiers &= asked | policy.Read
	}
	return srv.ask(req, w, r, &consent{Request: q, Registered: client.Registered, Connection: tokens.NewID()}, "")
}

// chooseRedirect fails with a page and no way back, since the address is not known to be the client's.
func (srv *Server) chooseRedirect(client *Client, asked []string) (string, error) {
	if strings.Join(asked, "") == "" {
		asked = client.RedirectURIs
	}
	problem := fault.InvalidRedirectURI.Page("The application's return address is wrong",
		"The application did not name one address to send you back to.",
		"Nothing was connected. Remove this site from the application and add it again. If somebody sent you this link, do not trust it.")
	switch {
	case len(asked) != 1:
		return "", problem
	case !client.returnsTo(asked[0]):
		problem.Message = fmt.Sprintf("The application asked to send you back to %.200q, which is not an address that it registered.", asked[0])
		return "", problem
	case !srv.allows(client.ID, asked[0]):
		return "", errClientNotAllowed
	}
	return asked[0], nil
}

func checkRequest(req *gateway.Request, query url.Values) *fault.Error {
	challenge, err := base64.RawURLEncoding.DecodeString(query.Get("code_challenge"))
	switch state := query.Get("state"); {
	case len(state) > maxState || strings.ContainsFunc(state, func(r rune) bool { return r < ' ' || r > '~' }):
		return fault.InvalidRequest.Errorf("state must be at most %d printable ASCII characters.", maxState)
	case query.Get("response_type") == "":
		return fault.InvalidRequest.Errorf("response_type is missing. Send code.")
	case query.Get("response_type") != "code":
		return fault.UnsupportedResponseType.Errorf("response_type is %.40q. Send code.", query.Get("response_type"))
	case query.Get("code_challenge_method") != "S256" || err != nil || len(challenge) != sha256.Size:
		return fault.InvalidRequest.Errorf("PKCE is required: send code_challenge_method S256, and a code_challenge of 43 base64url characters.")
	}
	if refused := checkOnce(query); refused != nil {
		return refused
	}
	return checkResource(req, query)
}

// turnAway answers a faulty request. Anybody can register any web address, so to redirect there unasked would make
// the site an open redirector (RFC 9700, section 4.11.2): the person gets a page with a link.
func (srv *Server) turnAway(req *gateway.Request, w http.ResponseWriter, q *request, refused *fault.Error) error {
	if len(q.State) > maxState {
		q.State = ""
	}
	if u, err := parseRedirect(q.RedirectURI); srv.configured(q.ClientID) != nil || err == nil && anyPort(u) {
		req.Sum(refusedRecord(req, refused))
		page.Redirect(w, q.refusal(req, refused))
		return nil
	}
	problem := refused.Reason.Page("The application's request is not valid", "Nothing was connected. For the application's maker: "+description(refused),
		"Check the address that you gave the application, and update it or tell its maker.")
	problem.Link = q.wayBack(req, refused)
	return problem
}
