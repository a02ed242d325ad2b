package oauth

import (
	_ "embed" // For the page.
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// newFor is how long a client counts as having just registered.
const newFor = 24 * time.Hour

// consent is the question that one browser was asked. Sealed, it is the form's hidden field.
type consent struct {
	Request    request `json:"q"`
	Registered int64   `json:"r,omitzero"`
	Connection string  `json:"c"` // the id that it will have, so that one consent makes one
	Browser    string  `json:"b"`
	Expires    int64   `json:"e"`
}

func consentPurpose(req *gateway.Request) string { return "oauth consent " + req.URL }

type consentView struct {
	Site, Client, Destination, RedirectURI string
	Publisher                              string // the host of the client's metadata document
	Configured, New, OnDevice              bool

	Tiers        policy.Tiers
	NeedTrust    policy.Tiers   // those that work only from trusted addresses
	Roles        policy.Ceiling // WordPress names the user only after this page
	Notice       string
	Action, Form string
}

//go:embed consent.html
var consentSource string

var consentPage = page.New[consentView](consentSource, page.Extras{})

// ask shows the consent page. notice says what was wrong with the last answer.
func (srv *Server) ask(req *gateway.Request, w http.ResponseWriter, r *http.Request, c *consent, notice string) error {
	q := &c.Request
	target, err := parseRedirect(q.RedirectURI)
	if err != nil {
		return err
	}
	c.Browser, c.Expires = signin.Mark(w, r, req.URL), time.Now().Add(signin.Lifetime).Unix()
	view := consentView{
		Site: req.URL, Client: q.ClientName, Destination: destination(target), RedirectURI: q.RedirectURI, OnDevice: onDevice(target),
		Configured: srv.configured(q.ClientID) != nil, New: time.Since(time.Unix(c.Registered, 0)) < newFor,
		Tiers: q.Tiers, Roles: req.Endpoint.Roles, Notice: notice, Action: req.EndpointPath() + authorizePath,
	}
	if document, err := url.Parse(q.ClientID); err == nil && !view.Configured {
		view.Publisher = document.Host
	}
	// Only `any` trusts an address that is not known.
	if connection := q.connection(); !req.Endpoint.Trusts(policy.Address{}, &connection) {
		view.NeedTrust = q.Tiers &^ policy.Read
	}
	if view.Form, err = keyring.SealText(r.Context(), req.Keys, consentPurpose(req), c); err != nil {
		return err
	}
	consentPage.Send(w, http.StatusOK, page.Frame{Title: "Connect an application", Site: req.URL, Leaves: true}, view)
	return nil
}

var (
	crossOrigin http.CrossOriginProtection

	errForged = fault.ForgedConsent.Page("This approval did not come from this site's page",
		"The form was sent from another site, or was changed on its way. Nothing was connected.",
		"If you want to connect an application, start from that application.")
	errDenied = fault.AccessDenied.Errorf("The person did not approve the connection.")
)

// decide takes the person's answer.
func (srv *Server) decide(req *gateway.Request, w http.ResponseWriter, r *http.Request) error {
	// A proxy in front may have changed Host, which the library compares Origin with.
	if crossOrigin.Check(r) != nil && r.Header.Get("Origin") != req.Origin() {
		return errForged
	}
	form, err := readForm(w, r)
	if err != nil {
		return err
	}
	c, err := keyring.OpenText[consent](r.Context(), req.Keys, consentPurpose(req), form.Get("consent"))
	if errors.Is(err, keyring.ErrInvalid) {
		return errForged
	} else if err != nil {
		return err
	}
	switch _, missing := req.Connections.Get(r.Context(), c.Connection); {
	case missing == nil:
		return signin.ErrUsed
	case form.Get("decision") != "approve": // However late it comes, the client is waiting for it.
		req.Sum(refusedRecord(req, signin.ErrDeclined))
		page.Redirect(w, c.Request.refusal(req, errDenied))
		return nil
	case time.Now().Unix() > c.Expires:
		return c.Request.failure(req, signin.ErrLate)
	case !signin.Marked(r, req.URL, c.Browser):
		return signin.ErrOtherBrowser
	}
	if err := checkOpen(req, r); err != nil {
		return c.Request.failure(req, err)
	}
	chosen, _ := policy.ParseTiers(form["tier"]...)
	if chosen &= c.Request.Tiers & req.Endpoint.Allow; chosen == 0 {
		return srv.ask(req, w, r, &c, "Choose at least one thing that the application may do, or cancel.")
	}
	c.Request.Tiers = chosen
	signIn := flow(req)
	signIn.Once = c.Connection
	return signIn.Start(w, r, c.Request.ClientName, c.Request)
}
