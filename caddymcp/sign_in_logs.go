package caddymcp

import (
	"errors"
	"net/http"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	pages "github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
)

// keepPasswordsOutOfLogs keeps the application password of a browser's sign-in out of Caddy's logs. Caddy copies a request for
// them before any handler runs, so the only way is to have no line. The audit trail records the sign-in instead.
func (h *Handler) keepPasswordsOutOfLogs(w http.ResponseWriter, r *http.Request, next caddyhttp.Handler, serve func(http.ResponseWriter, *http.Request, caddyhttp.Handler) error) error {
	path := strings.TrimSuffix(r.URL.Path, "/")
	if strings.HasSuffix(path, signin.AuthorizePath) {
		// Without JavaScript WordPress answers with a redirect, and the access log holds an answer's headers.
		err := serve(w, r, h.authorizePage(next))
		if strings.Contains(w.Header().Get("Location"), "password=") {
			caddyhttp.SetVar(r.Context(), caddyhttp.LogSkipVar, true)
		}
		return err
	}
	if !strings.HasSuffix(path, signin.CallbackSuffix) || !strings.Contains(path, h.base.Path+"/") {
		return serve(w, r, next)
	}
	caddyhttp.SetVar(r.Context(), caddyhttp.LogSkipVar, true)
	w.Header().Set("Referrer-Policy", "no-referrer")
	// The error log would hold the request too.
	if err := serve(w, r, next); err != nil {
		problem := pages.Explain(err)
		if failure, ok := errors.AsType[caddyhttp.HandlerError](err); ok && failure.StatusCode != 0 {
			problem.Status = failure.StatusCode
		}
		pages.SendProblem(keepHeaders(w), problem, "", "")
	}
	return nil
}

// refuse answers a request whose site could not be opened: a person gets a page, and a program JSON.
func refuse(req *gateway.Request, w http.ResponseWriter, r *http.Request, err error) {
	if !strings.HasPrefix(r.Header.Get("Accept"), "text/html") {
		req.Refuse(w, r, err)
		return
	}
	req.Refuse(newCapture(r.Context()), r, err) // For its record.
	pages.SendProblem(w, pages.Explain(err), "", req.RequestID)
}
