package doctor

import (
	"context"
	"errors"
	"fmt"
	"html"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// returnAddress is a desktop client's, which firewalls take for an attack when it stands in a query. It is never called.
const returnAddress = "http://127.0.0.1:1/callback"

const fixSignIn = "Let the paths under the endpoint reach Caddy unchanged and uncached, with their query and cookies: exempt them from the firewall and the cache in front of it."

var consentField = regexp.MustCompile(`name="consent" value="([^"]+)"`)

// checkSignIn takes a client's steps, and its user's, on the gateway's side. None of them stores anything.
func (e *exam) checkSignIn(ctx context.Context) Check {
	switch {
	case !e.Site.Endpoint.Doors.OAuth:
		return ok("OAuth is off, so no client signs in with a browser.")
	case e.server.Token == "" || !e.signIn:
		return e.after("discovery", "application_passwords")
	}
	got, reached, err := e.walkConsent(ctx)
	if err == nil {
		back := url.Values{"state": {"doctor"}, "site_url": {e.Site.URL}, "user_login": {"doctor"}, "password": {strings.Repeat("0", 24)}}
		got, err = e.step(ctx, "The return from WordPress", request{url: e.callback() + "?" + back.Encode()})
	}
	if err == nil {
		got, err = e.step(ctx, "The request for a token", form(e.server.Token, url.Values{"grant_type": {"authorization_code"}, "code": {"doctor"}, "redirect_uri": {returnAddress}}))
	}
	switch {
	case err != nil && got != nil && got.status >= http.StatusInternalServerError && got.pageReason() != "":
		if got.pageReason() == fault.StoreDown && slices.Contains(Report{Checks: e.checks}.Layers(Fault), "store") {
			return e.after("store")
		}
		return broken("%v.", err).fix("The gateway itself gave that answer, and Caddy's log has the cause. If WordPress or the store has only just come back, run the doctor again.")
	case err != nil:
		return broken("%v.", err).fix("%s", got.blame(fixSignIn))
	}
	return ok("%s The return from WordPress and the request for a token reach the gateway.", reached)
}

func (e *exam) callback() string { return e.Site.EndpointURL() + "/oauth" + signin.CallbackSuffix }

// walkConsent registers a client, and approves it on the consent page. reached says how far the site lets it go.
func (e *exam) walkConsent(ctx context.Context) (got *answer, reached string, err error) {
	var client struct {
		ID string `json:"client_id"`
	}
	if e.server.Registration != "" {
		got, err = e.step(ctx, "A client's registration", request{url: e.server.Registration, body: `{"client_name":"doctor","redirect_uris":["` + returnAddress + `"]}`})
		if err != nil {
			return got, "", err
		}
		_ = json.Unmarshal(got.body, &client) // The site may allow no such client.
	}
	query := url.Values{
		"response_type": {"code"}, "client_id": {client.ID}, "redirect_uri": {returnAddress}, "resource": {e.Site.EndpointURL()},
		"code_challenge_method": {"S256"}, "code_challenge": {strings.Repeat("A", 43)},
	}
	if got, err = e.step(ctx, "The consent page", request{url: e.server.Authorization + "?" + query.Encode()}); err != nil {
		return got, "", err
	}
	if client.ID == "" {
		return got, "The consent page answers, and the site lets no made-up client go further.", nil
	}
	field := consentField.FindSubmatch(got.body)
	if field == nil {
		return got, "", fmt.Errorf("The consent page has no form: it gives %s", got.describe()) //nolint:staticcheck // Words for a person.
	}
	approval := form(e.server.Authorization, url.Values{"consent": {html.UnescapeString(string(field[1]))}, "decision": {"approve"}, "tier": {"read"}})
	approval.header.Set("Origin", e.Site.Origin())
	for _, cookie := range (&http.Response{Header: got.header}).Cookies() {
		approval.header.Add("Cookie", cookie.Name+"="+cookie.Value)
	}
	got, err = e.step(ctx, "The consent form", approval)
	if err == nil && !got.redirects() && got.pageReason() != fault.LogInFirst {
		err = fmt.Errorf("The consent form does not lead on to WordPress: it gives %s", got.describe()) //nolint:staticcheck // Words for a person.
	}
	return got, "A client registers, and its consent page leads on to WordPress.", err
}

func form(target string, values url.Values) request {
	return request{url: target, body: values.Encode(), header: http.Header{"Content-Type": {"application/x-www-form-urlencoded"}}}
}

func (e *exam) step(ctx context.Context, what string, r request) (*answer, error) {
	got, err := e.reachGateway(ctx, r)
	if err != nil {
		err = fmt.Errorf("%s gets %w", what, err)
	}
	return got, err
}

var reference = regexp.MustCompile(`Reference: <code>(\w+)</code>`)

// pageReason is that of one of the gateway's pages of problems, or "".
func (a *answer) pageReason() fault.Reason {
	if found := reference.FindSubmatch(a.body); found != nil {
		return fault.Reason(found[1])
	}
	return ""
}

// checkProvider fetches the keys of the identity provider that the operator named.
func (e *exam) checkProvider(ctx context.Context) Check {
	door := e.Site.Endpoint.Doors.JWT
	if door == nil {
		return ok("No identity provider is configured.")
	}
	switch err := door.Keys.Check(ctx); {
	case errors.Is(err, tokens.ErrIssuerUnconfirmed):
		return unchecked("The provider's keys can be fetched. It has no OpenID metadata, so the spelling of %s cannot be checked.", door.Issuer).
			fix("Compare `issuer` with the iss of one of its JWTs, to the last slash.")
	case err != nil:
		return broken("No JWT of %s can be verified: %v.", door.Issuer, err).
			fix("Write `issuer` exactly as the iss of the provider's JWTs, and check that the provider runs and that this machine reaches it.")
	}
	return ok("%s answers under that name, and has keys.", door.Issuer)
}
