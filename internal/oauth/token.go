package oauth

import (
	"cmp"
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/ratelimit"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// token redeems a code or a refresh token. Neither can be guessed, so nothing here counts toward a lockout: the users
// of a hosted client share its addresses.
func (srv *Server) token(req *gateway.Request, w http.ResponseWriter, r *http.Request) error {
	ctx := context.WithoutCancel(r.Context())
	form, err := readForm(w, r)
	if err != nil {
		return err
	}
	if refused := cmp.Or(checkOnce(form), checkResource(req, form)); refused != nil {
		return refused
	}
	c, generation, err := readGrant(ctx, req, form)
	if err == nil {
		err = srv.authenticate(r, form, &c)
	}
	if err == nil {
		err = srv.checkAllowed(ctx, req, &c)
	}
	if err != nil {
		return srv.blameClient(req, r, form, err)
	}
	tiers := c.Tiers
	// Clients repeat the scope that they first asked for, which may be more than they got.
	if asked, _ := tokens.ParseScope(form.Get("scope")); asked != 0 && generation > 0 {
		if tiers &= asked; tiers == 0 {
			return fault.InvalidScope.Errorf("This connection was granted %s alone.", tokens.Scope(c.Tiers)).Of(c.Credential())
		}
	}
	if c, err = srv.advance(ctx, req, &c, generation); err != nil {
		return err
	}
	if generation == 0 {
		req.Record(newRecord(req, "oauth_redeem", &c))
		req.EmitConnected(&c)
	} else {
		req.Sum(newRecord(req, "oauth_refresh", &c))
	}
	return issue(ctx, req, w, &c, tiers)
}

// checkAllowed goes by what the operator, and its maker, say of a connection's client now.
func (srv *Server) checkAllowed(ctx context.Context, req *gateway.Request, c *tokens.Connection) error {
	switch _, err := req.Switches(ctx); {
	case err != nil:
		return err
	case req.Banned(c.ClientID, c.Grant.RedirectURI):
		return fault.UnauthorizedClient.Errorf("The operator has banned this client.").Of(c.Credential())
	case !srv.allows(c.ClientID, c.Grant.RedirectURI):
		return fault.UnauthorizedClient.Errorf("This site no longer allows this client or its redirect URI. Ask its operator.").Of(c.Credential())
	case IsDocument(c.ClientID) && srv.configured(c.ClientID) == nil && srv.documents.isGone(ctx, req, c.ClientID):
		return fault.InvalidClient.Errorf("The client's metadata document has been withdrawn: its server answered 404 or 410.").Of(c.Credential())
	}
	return nil
}

// blameClient tells a refused client that is not known so. After invalid_grant it would keep its id, and send its
// user to a page that leads nowhere. After invalid_client it registers again.
func (srv *Server) blameClient(req *gateway.Request, r *http.Request, form url.Values, refused error) error {
	if !fault.Is(refused, fault.InvalidGrant, fault.UnauthorizedClient) {
		return refused
	}
	if user, _, _ := r.BasicAuth(); srv.configured(user) != nil && !form.Has("client_id") {
		return refused
	}
	return cmp.Or(srv.checkKnown(r.Context(), req, sentClientID(r, form)), refused)
}

// sentClientID is the client's id, as the request gives it. RFC 6749 has it form-encoded in the header, which some clients leave out.
func sentClientID(r *http.Request, form url.Values) string {
	user, _, _ := r.BasicAuth()
	decoded, _ := url.QueryUnescape(user)
	return cmp.Or(form.Get("client_id"), decoded, user)
}

// readGrant finds the connection of a code, which is generation 0, or of a refresh token.
func readGrant(ctx context.Context, req *gateway.Request, form url.Values) (c tokens.Connection, generation int, err error) {
	var id string
	grant := form.Get("grant_type")
	parameter := map[string]string{grantCode: "code", grantRefresh: "refresh_token"}[grant]
	switch {
	case grant == "":
		return c, 0, fault.InvalidRequest.Errorf("grant_type is missing from the form.")
	case parameter == "":
		return c, 0, fault.UnsupportedGrantType.Errorf("grant_type is %.60q. Send %s or %s.", grant, grantCode, grantRefresh)
	case form.Get(parameter) == "":
		return c, 0, fault.InvalidRequest.Errorf("%s is missing from the form.", parameter)
	case grant == grantCode:
		id, err = readCode(ctx, req, form)
	default:
		id, generation, err = req.Connections.ReadRefreshToken(ctx, form.Get(parameter))
	}
	if err == nil {
		c, err = req.Connections.Get(ctx, id)
	}
	if errors.Is(err, keyring.ErrInvalid) || errors.Is(err, tokens.ErrNoConnection) {
		err = fault.InvalidGrant.Errorf("The %s is not valid for this site. Connect again.", parameter)
	} else if sent := form.Get("redirect_uri"); err == nil && grant == grantCode && sent != "" && sent != c.Grant.RedirectURI {
		err = fault.InvalidGrant.Errorf("redirect_uri is not the one that the code was sent to.").Of(c.Credential())
	}
	return c, generation, err
}

// verifierShape is RFC 7636, section 4.1.
var verifierShape = regexp.MustCompile(`^[A-Za-z0-9._~-]{43,128}$`)

// readCode checks PKCE before the code is spent, so that somebody who only saw the code can spoil nothing.
func readCode(ctx context.Context, req *gateway.Request, form url.Values) (id string, err error) {
	opened, err := keyring.OpenText[code](ctx, req.Keys, codePurpose(req), form.Get("code"))
	if err != nil {
		return "", err
	}
	verifier := form.Get("code_verifier")
	sum := sha256.Sum256([]byte(verifier))
	if !verifierShape.MatchString(verifier) || base64.RawURLEncoding.EncodeToString(sum[:]) != opened.Challenge {
		return "", fault.InvalidGrant.Errorf("code_verifier must be the 43 to 128 characters that code_challenge was made from.")
	}
	return opened.Connection, nil
}

// authenticate checks that the request is from the connection's client. It follows the check of the grant, so a
// secret cannot be guessed at without one. It needs no fetch: the connection has all that it takes.
func (srv *Server) authenticate(r *http.Request, form url.Values, c *tokens.Connection) error {
	user, password, _ := r.BasicAuth()
	decodedPassword, _ := url.QueryUnescape(password)
	switch id := sentClientID(r, form); {
	case id == "" && form.Get("grant_type") == grantCode:
		return fault.InvalidRequest.Errorf("client_id is missing from the form.").Of(c.Credential())
	case id != "" && shortID(id) != c.ClientID && user != c.ClientID:
		return fault.InvalidGrant.Errorf("This was issued to another client.").Of(c.Credential())
	}
	digest := c.Digest
	if client := srv.configured(c.ClientID); client != nil {
		digest = client.SecretDigest
	}
	fits := func(secret string) bool { return subtle.ConstantTimeCompare(Digest(secret), digest) == 1 }
	if len(digest) > 0 && !slices.ContainsFunc([]string{form.Get("client_secret"), decodedPassword, password}, fits) {
		return fault.InvalidClient.Errorf("The client's secret is missing or wrong.").Of(c.Credential())
	}
	return nil
}

// refreshes bounds the writes that a client in a loop can cause. Even many processes that share a grant need far fewer.
var refreshes = ratelimit.Limit{Count: 60, Window: time.Minute}

// advance spends the grant. One that comes a second time may have been stolen, so it ends the connection.
func (srv *Server) advance(ctx context.Context, req *gateway.Request, c *tokens.Connection, generation int) (tokens.Connection, error) {
	if wait, err := charge(ctx, req, "refresh "+c.ID, refreshes); err != nil {
		return *c, err
	} else if wait > 0 {
		return *c, fault.TemporarilyUnavailable.Errorf("This connection has refreshed %d times in a minute. Try again in %d seconds.", refreshes.Count, wait).After(time.Duration(wait) * time.Second).Of(c.Credential())
	}
	if generation > 0 {
		if err := checkPassword(ctx, req, c); err != nil {
			return *c, err
		}
	}
	next, err := req.Connections.Advance(ctx, c.ID, generation, srv.Terms)
	switch {
	case errors.Is(err, tokens.ErrReused):
		reason, what := fault.RefreshTokenReused, "refresh token was replaced too long ago"
		if generation == 0 {
			reason, what = fault.CodeReused, "code was used before"
		}
		req.Record(refusedRecord(req, reason.Errorf("").Of(c.Credential())))
		return next, cmp.Or[error](req.Connections.End(ctx, c.ID), fault.InvalidGrant.Errorf("This %s, so its connection has been ended. Connect again.", what).Of(c.Credential()))
	case !errors.Is(err, tokens.ErrEnded):
		return next, err
	case next.Grant.Generation == 0:
		return next, fault.InvalidGrant.Errorf("The code has expired: it lasts %.0f seconds. Connect again.", tokens.CodeLife.Seconds()).Of(c.Credential())
	case !next.Ended(time.Now()): // The operator has lowered max_age since its last refresh.
		if err := req.Connections.End(ctx, c.ID); err != nil {
			return next, err
		}
	}
	return next, fault.InvalidGrant.Errorf("This connection was revoked or has expired. Connect again.").Of(c.Credential())
}

func issue(ctx context.Context, req *gateway.Request, w http.ResponseWriter, c *tokens.Connection, tiers policy.Tiers) error {
	access, life, accessErr := req.Connections.AccessToken(ctx, c, tiers, req.Issuer(), req.EndpointURL())
	refresh, refreshErr := req.Connections.RefreshToken(ctx, c)
	if err := cmp.Or(accessErr, refreshErr); err != nil {
		return err
	}
	sendJSON(w, http.StatusOK, struct {
		Access    string `json:"access_token"`
		Type      string `json:"token_type"`
		ExpiresIn int    `json:"expires_in"`
		Refresh   string `json:"refresh_token"`
		Scope     string `json:"scope"`
	}{access, "Bearer", fault.Seconds(life), refresh, tokens.Scope(tiers)})
	return nil
}
