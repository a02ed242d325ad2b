package oauth

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// revoke is RFC 7009. Either kind of token ends the whole connection, and an unknown one is no error.
func (srv *Server) revoke(req *gateway.Request, w http.ResponseWriter, r *http.Request) error {
	ctx := context.WithoutCancel(r.Context())
	form, err := readForm(w, r)
	if err != nil {
		return err
	}
	token := form.Get("token")
	if token == "" {
		return fault.InvalidRequest.Errorf("token is missing from the form.")
	}
	id, _, err := req.Connections.ReadRefreshToken(ctx, token)
	if errors.Is(err, keyring.ErrInvalid) {
		id, err = req.Connections.ReadAccessToken(ctx, token)
	}
	var c tokens.Connection
	if err == nil {
		c, err = req.Connections.Get(ctx, id)
	}
	if err == nil && !c.Ended(time.Now()) {
		if err = srv.authenticate(r, form, &c); err == nil {
			err = req.Connections.End(ctx, id)
		}
		if err == nil {
			req.Record(newRecord(req, "oauth_revoke", &c))
		}
	}
	if err != nil && !errors.Is(err, keyring.ErrInvalid) && !errors.Is(err, tokens.ErrNoConnection) {
		return srv.blameClient(req, r, form, err)
	}
	sendJSON(w, http.StatusOK, struct{}{})
	return nil
}
