package oauth

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// mintingTime is a new connection's life until its code is issued, so that a crash in between leaves no password.
const mintingTime = 10 * time.Minute

// code is sealed to make an authorization code. Its connection knows whether it has lapsed or been redeemed.
type code struct {
	Connection string `json:"c"`
	Challenge  string `json:"p"`
}

func codePurpose(req *gateway.Request) string { return "oauth code " + req.URL }

func flow(req *gateway.Request) signin.Flow[request] {
	return signin.Flow[request]{
		Connections: &req.Connections, Callback: req.EndpointURL() + callbackPath,
		Capabilities: req.Endpoint.Capabilities, Roles: req.Endpoint.Roles, Address: req.Address, Login: req.Endpoint.LoginPage,
	}
}

// callback takes the browser back from WordPress, and sends it on to the client with a code.
func (srv *Server) callback(req *gateway.Request, w http.ResponseWriter, r *http.Request) {
	const act = "oauth_approve"
	ctx := context.WithoutCancel(r.Context())
	var intent audit.Intent
	q, c, err := flow(req).Finish(w, r, func(q request) (c tokens.Connection, err error) {
		if err := checkOpen(req, r); err != nil {
			return c, err
		}
		if !srv.allows(q.ClientID, q.RedirectURI) {
			return c, errClientNotAllowed
		}
		if req.Banned(q.ClientID, q.RedirectURI) {
			return c, errClientBanned
		}
		c = q.connection()
		c.Expires = time.Now().UTC().Add(mintingTime)
		intent, err = req.Trail.Begin(ctx, newRecord(req, act, &c))
		return c, err
	})
	var sealed string
	if err == nil {
		if IsDocument(q.ClientID) && srv.configured(q.ClientID) == nil {
			srv.documents.keep(store.WithOwner(ctx, strconv.Itoa(c.UserID)), req, q.ClientID)
		}
		if err = req.Connections.AwaitRedemption(ctx, c.ID); err == nil {
			sealed, err = keyring.SealText(ctx, req.Keys, codePurpose(req), code{Connection: c.ID, Challenge: q.Challenge})
		}
	}
	record := newRecord(req, act, &c)
	if err == nil {
		req.Finish(intent, record)
		page.Redirect(w, q.answer(req, url.Values{"code": {sealed}}))
		return
	}
	problem := page.Explain(err)
	record.Outcome, record.Reason, record.Connection = audit.Refused, string(problem.Reason), ""
	if intent == (audit.Intent{}) {
		req.Sum(record)
	} else {
		req.Finish(intent, record)
	}
	switch {
	case errors.Is(err, signin.ErrDeclined):
		page.Redirect(w, q.refusal(req, errDenied))
		return
	case c.User != "", errors.Is(err, signin.ErrDisabled), errors.Is(err, signin.ErrLate): // No reload will help.
		problem = q.failure(req, err)
	}
	page.SendProblem(w, problem, req.URL, req.RequestID)
}
