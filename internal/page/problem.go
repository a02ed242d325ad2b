package page

import (
	_ "embed" // For the page.
	"errors"
	"html/template"
	"net/http"

	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
)

// Problem is a failure in words for a person.
type Problem struct { //nolint:errname // It is a page first, and an error so that a step can return it.
	Status  int
	Reason  string // a stable code, for the record
	Title   string
	Message string // what happened
	Remedy  string // what to do
	Link    Link   // a way on, if there is one
}

// Link is shown as a button.
type Link struct{ Label, URL string }

func (p *Problem) Error() string { return p.Message }

// Explain gives any error as a Problem of the caller's own, which it may change. No inner detail gets into it.
func Explain(err error) Problem {
	if problem, ok := errors.AsType[*Problem](err); ok {
		return *problem
	}
	down := Problem{Status: http.StatusServiceUnavailable, Remedy: "Try again in a minute. If it goes on, tell whoever runs this site."}
	fault, _ := errors.AsType[*wordpress.Fault](err)
	upstream, _ := errors.AsType[*wordpress.Error](err)
	refusal, _ := errors.AsType[*mcp.Error](err)
	switch {
	case fault != nil:
		down.Reason, down.Title, down.Message = string(fault.Cause), "WordPress did not answer as it should", fault.Message
		if fault.Cause == wordpress.PasswordsOff {
			down.Title, down.Remedy = "This site cannot connect applications yet", "Ask whoever runs this site to turn application passwords on."
		}
	case upstream != nil:
		down.Reason, down.Title, down.Message = "wordpress_refused", "WordPress refused", upstream.Error()
	case refusal != nil:
		down.Status, down.Reason, down.Title, down.Message = refusal.Status, refusal.Data.Reason, "This page is not available", refusal.Message
		if refusal.Status < http.StatusInternalServerError {
			down.Remedy = "Check the address, and start again. If it goes on, tell whoever runs this site."
		}
	case errors.Is(err, keyring.ErrWrongSecret):
		down.Reason, down.Title, down.Message = "wrong_secret", "The gateway is set up wrongly", "The gateway's secret does not fit its store."
		down.Remedy = "Ask whoever runs this site to give this server the `secret` that the store was sealed with."
	case errors.Is(err, store.ErrLost):
		down.Reason, down.Title, down.Message = "store_lost", "The gateway is not available", "The gateway's store has lost data."
		down.Remedy = "Ask whoever runs this site to restore it, or to accept the loss."
	case errors.Is(err, store.ErrUnavailable):
		down.Reason, down.Title, down.Message = "store_down", "The gateway is not available", "The gateway's store is down, so nothing can be checked or recorded."
	default:
		down.Status, down.Reason, down.Title, down.Message = http.StatusInternalServerError, "failed", "Something went wrong", "The gateway could not finish this request."
	}
	return down
}

//go:embed problem.html
var problemSource string

type problemView struct {
	Problem   Problem
	RequestID string
}

var problemPage = New[problemView](problemSource, Extras{Funcs: template.FuncMap{"spans": spans}})

// Send shows the problem as a page. site is the site's URL, or empty.
func (p Problem) Send(w http.ResponseWriter, site, requestID string) {
	problemPage.Send(w, p.Status, Frame{Title: p.Title, Site: site}, problemView{p, requestID})
}
