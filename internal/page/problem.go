package page

import (
	"cmp"
	_ "embed" // For the page.
	"html/template"
	"net/http"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// Explain is fault.From with a status, a title and a remedy for a person.
func Explain(err error) *fault.Error {
	const unavailable = "The gateway is not available"
	p := fault.From(err)
	if p.Title != "" {
		return p
	}
	p.Status = cmp.Or(p.Status, http.StatusServiceUnavailable)
	p.Title, p.Remedy = "This page is not available", "Try again in a minute. If it goes on, tell whoever runs this site."
	switch reason := p.Reason; {
	case reason == fault.PasswordsOff:
		p.Title, p.Remedy = "This site cannot connect applications yet", "Ask whoever runs this site to turn application passwords on."
	case reason.Kind() == fault.Upstream:
		p.Title = "WordPress did not answer as it should"
	case reason == fault.WordPressRefused:
		p.Title = "WordPress refused"
	case reason == fault.WrongSecret:
		p.Title, p.Message = "The gateway is set up wrongly", "The gateway's secret does not fit its store."
		p.Remedy = "Ask whoever runs this site to give this server the `secret` that the store was sealed with."
	case reason == fault.StoreLost:
		p.Title, p.Message, p.Remedy = unavailable, "The gateway's store has lost data.", "Ask whoever runs this site to restore it, or to accept the loss."
	case reason.Kind() == fault.Store:
		p.Title, p.Message = unavailable, "The gateway's store is down, so nothing can be checked or recorded."
	case reason == fault.InternalError, reason == fault.Cancelled:
		return fault.Failed.Page("Something went wrong", "The gateway could not finish this request.", p.Remedy)
	case p.Status < http.StatusInternalServerError:
		p.Remedy = "Check the address, and start again. If it goes on, tell whoever runs this site."
	}
	return p
}

//go:embed problem.html
var problemSource string

type problemView struct {
	Problem   *fault.Error
	RequestID string
	Onward    template.URL // that of the problem's Link, which may have an application's own scheme
}

var problemPage = New[problemView](problemSource, Extras{Funcs: template.FuncMap{"spans": spans}})

// SendProblem shows what Explain gave as a page. site is the site's URL, or empty.
func SendProblem(w http.ResponseWriter, p *fault.Error, site, requestID string) {
	problemPage.Send(w, p.Status, Frame{Title: p.Title, Site: site}, problemView{p, requestID, template.URL(p.Link.URL)}) //nolint:gosec // It is the gateway's own, or a checked redirect URI.
}
