// Package console is the web pages on which a site's people connect agents, watch them and approve their calls.
// Every page calls the operations of package admin, as the signed-in person.
package console

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const (
	// Path is the console's, under the endpoint.
	Path = "/console"
	// ApprovalPath is followed by the id of a request for approval.
	ApprovalPath = Path + "/approvals/"

	maxForm = 64 << 10
)

// Console serves the pages.
type Console struct {
	From policy.Ranges // none: anywhere
}

// visit is one request for a page.
type visit struct {
	*gateway.Request
	w http.ResponseWriter
	r *http.Request

	path     string // under the console's, such as "/approvals/apr_x"
	id       string // the path's second part
	route    string // its key in routes
	session  session
	outage   error // why WordPress could not vouch for the session's owner
	switches site.Switches
}

// need is what a route asks of its visitor.
type need int

const (
	nothing need = iota
	cookie       // a session's cookie, whatever WordPress says now
	person       // a session that WordPress still vouches for
)

type route struct {
	need  need
	serve func(*visit, context.Context) error
}

var routes = map[string]route{
	"GET /sign-in":                 {nothing, (*visit).startSignIn},
	"GET " + signin.CallbackSuffix: {nothing, (*visit).finishSignIn},
	"POST /sign-out":               {cookie, (*visit).signOut},

	"GET /":               {person, (*visit).overview},
	"POST /":              {person, (*visit).pause},
	"GET /connect":        {person, (*visit).connect},
	"POST /connect":       {person, (*visit).createToken},
	"GET /link":           {person, (*visit).offerLink},
	"POST /link":          {person, (*visit).linkAccount},
	"GET /connections":    {person, (*visit).connections},
	"POST /rotate/ID":     {person, (*visit).rotate},
	"POST /disconnect/ID": {person, (*visit).disconnect},
	"GET /tools":          {person, (*visit).tools},
	"POST /tools":         {person, (*visit).switchTool},
	"GET /activity":       {person, (*visit).activity},
	"GET /export/ID":      {person, (*visit).export},
	"GET /changes/ID":     {person, (*visit).change},
	"POST /changes/ID":    {person, (*visit).undo},
	"GET /approvals":      {person, (*visit).review},
	"GET /approvals/ID":   {person, (*visit).approval},
	"POST /approvals/ID":  {person, (*visit).decide},
	"GET /proposals/ID":   {person, (*visit).proposal},
	"POST /proposals/ID":  {person, (*visit).decideProposal},
	"GET /preview/ID":     {person, (*visit).preview},
	"GET /sets/ID":        {person, (*visit).set},
	"POST /sets/ID":       {person, (*visit).decideSet},
	"GET /rollback/ID":    {person, (*visit).rollback},
	"POST /rollback/ID":   {person, (*visit).rollback},
}

// Serve answers a request whose path is Path under the site's endpoint, or begins so.
func (c Console) Serve(req *gateway.Request, w http.ResponseWriter, r *http.Request) {
	v := &visit{Request: req, w: w, r: r}
	_, v.path, _ = strings.Cut(r.URL.Path, req.Endpoint.Path+Path)
	// With this, a script on one of WordPress's pages gets no handle on a window in which it opens the console.
	w.Header().Set("Cross-Origin-Opener-Policy", "same-origin")
	err := c.admit(v)
	if err == nil {
		err = v.serve(r.Context())
	}
	if err != nil {
		v.fail(err)
	}
}

// admit refuses an address that may not see the console, and a request that is not a person's own.
func (c Console) admit(v *visit) error {
	if len(c.From) > 0 && !v.Address.In(c.From) {
		problem := fault.WrongAddress.Page("The console is not open to this address",
			fmt.Sprintf("The operator has limited the console to certain addresses, and %s is not one of them.", v.Address),
			"Open it from another network, or ask the operator to add this address to the console option.")
		if v.Address.Unreliable != "" {
			problem.Message = "The operator has limited the console to certain addresses, and " + v.Address.Unreliable + "."
		}
		return v.refuse(problem)
	}
	// The console shares its origin with WordPress, whose scripts could otherwise fetch a page and read its forms.
	// A navigation that a service worker passes on keeps its mode, but not its destination.
	if destination := v.r.Header.Get("Sec-Fetch-Dest"); destination != "" && destination != "document" && v.r.Header.Get("Sec-Fetch-Mode") != "navigate" {
		return v.refuse(errForged)
	}
	return nil
}

var (
	errForged = fault.ForgedRequest.Page("This request did not come from the console",
		"It came from another page, or from a page of an earlier sign-in. Nothing was changed.",
		"Open the console, and try again there.")
	errNoPage = fault.NoPage.Page("There is no such page",
		"The console has no page at this address.",
		"")
	errForm = fault.BadForm.Page("The form could not be read",
		"It is damaged, or larger than 64 KiB. Nothing was changed.",
		"Go back, shorten what you entered, and try again.")
)

func (v *visit) serve(ctx context.Context) error {
	var section string
	section, v.id, _ = strings.Cut(strings.Trim(v.path, "/"), "/")
	v.route = strings.Replace(v.r.Method, http.MethodHead, http.MethodGet, 1) + " /" + section
	if v.id != "" {
		v.route += "/ID"
	}
	route, known := routes[v.route]
	if !known {
		return errNoPage
	}
	if route.need == nothing {
		return route.serve(v, ctx)
	}
	err := v.readSession(ctx)
	if err == nil && v.r.Method == http.MethodPost {
		err = v.readForm()
	}
	if err == nil && route.need == person {
		err = v.enter(ctx)
	}
	switch {
	case errors.Is(err, errSignedOut) && route.need == cookie: // It is the second click on Sign out.
		page.Redirect(v.w, v.link(""))
		return nil
	case errors.Is(err, errSignedOut):
		return v.offerSignIn()
	case err != nil:
		return err
	case v.outage != nil && !v.tightens():
		return v.showOutage(ctx)
	case v.r.PostForm.Has("once"):
		return v.actOnce(ctx, route.serve)
	}
	return route.serve(v, ctx)
}

// refuse puts a refusal on the record. Anybody can cause one, so it is summed.
func (v *visit) refuse(problem *fault.Error) error {
	record := v.record(audit.EventRequest)
	record.Outcome, record.Reason = audit.Refused, string(problem.Reason)
	v.Sum(record)
	return problem
}

// fail shows an error as a page.
func (v *visit) fail(err error) {
	problem := page.Explain(err)
	if mistake, ok := mistakeIn(err); ok {
		problem = fault.NotFound.Page("There is nothing to show here", mistake.Text, "").WithStatus(http.StatusNotFound)
	} else if problem.Status >= http.StatusInternalServerError && v.r.Context().Err() == nil {
		v.Endpoint.Log.Error("a console page failed", zap.String("site", v.URL), zap.String("request_id", v.RequestID), zap.Error(err))
	}
	if problem.Reason != fault.WrongAddress {
		problem.Link = fault.Link{Label: "Open the console", URL: v.link("")}
	}
	page.SendProblem(v.w, problem, v.URL, v.RequestID)
}

// link gives the full path of one of the console's.
func (v *visit) link(path string) string { return v.EndpointPath() + Path + path }
