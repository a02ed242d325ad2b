package console

import (
	"context"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const (
	sessionLife   = time.Hour
	sessionName   = "Console"
	sessionCookie = "wpmcp-console"
)

// session is what the browser's cookie holds, sealed. The sign-in itself is a connection that no door of the endpoint opens.
type session struct {
	Connection string `json:"c"`
	User       string `json:"u"`
	FormKey    string `json:"f"`          // every form must carry it
	Manages    bool   `json:"m,omitzero"` // as WordPress last said, for when it does not answer
}

var errSignedOut = errors.New("nobody is signed in")

// cookie is for the console's path alone, so that PHP never sees it.
func (v *visit) cookie(name, value string, life time.Duration) *http.Cookie {
	cookie := &http.Cookie{
		Name: name, Value: value, Path: (&url.URL{Path: v.link("")}).EscapedPath(), MaxAge: int(life / time.Second), HttpOnly: true,
		SameSite: http.SameSiteLaxMode, // A link to an approval comes from another site.
	}
	if strings.HasPrefix(v.URL, "https:") {
		cookie.Name, cookie.Secure = "__Secure-"+name, true
	}
	return cookie
}

func (v *visit) dropCookie(name string) { http.SetCookie(v.w, v.cookie(name, "", -time.Second)) }

func setSealed[T any](ctx context.Context, v *visit, name string, value T, life time.Duration) error {
	sealed, err := keyring.SealText(ctx, v.Keys, name+" "+v.URL, value)
	if err == nil {
		http.SetCookie(v.w, v.cookie(name, sealed, life))
	}
	return err
}

// getSealed returns keyring.ErrInvalid if the browser has no good cookie of that name.
func getSealed[T any](ctx context.Context, v *visit, name string) (value T, err error) {
	held, err := v.r.Cookie(v.cookie(name, "", 0).Name)
	if err != nil {
		return value, keyring.ErrInvalid
	}
	return keyring.OpenText[T](ctx, v.Keys, name+" "+v.URL, held.Value)
}

func (v *visit) readSession(ctx context.Context) (err error) {
	if v.session, err = getSealed[session](ctx, v, sessionCookie); errors.Is(err, keyring.ErrInvalid) {
		return errSignedOut
	}
	return err
}

// readForm reads a form, and makes sure that it is one which the console gave to this session.
func (v *visit) readForm() error {
	v.r.Body = http.MaxBytesReader(v.w, v.r.Body, maxForm)
	if err := v.r.ParseForm(); err != nil {
		return errForm
	}
	origin := v.r.Header.Get("Origin")
	if origin != "" && origin != v.Origin() || subtle.ConstantTimeCompare([]byte(v.r.PostForm.Get("key")), []byte(v.session.FormKey)) != 1 {
		return v.refuse(errForged)
	}
	return nil
}

// capabilities are those of which a person needs one. An owner who may not connect an agent can still pause the site.
func (v *visit) capabilities() []string {
	return slices.Concat(v.Endpoint.Capabilities, []string{"manage_options"})
}

// enter makes the session's person the site's caller. A pause does not keep them out: this is where it is lifted.
func (v *visit) enter(ctx context.Context) (err error) {
	if v.switches, err = v.Switches(ctx); err != nil {
		return err
	}
	connections := v.Connections
	if v.tightens() && v.r.PostForm.Has("outage") {
		connections.WordPress.Timeout = min(connections.WordPress.Timeout, pausePatience)
	}
	caller, err := connections.Enter(ctx, v.switches.Epoch, v.session.Connection, func(c *tokens.Connection) bool { return c.Door == tokens.DoorConsole })
	switch {
	case fault.Denied(err), errors.Is(err, tokens.ErrNoConnection):
		return errSignedOut
	case fault.ReasonOf(err).Kind() == fault.Upstream:
		return v.enterUnchecked(ctx, err)
	case err != nil:
		return err
	}
	if manages := caller.User.Can("manage_options"); manages != v.session.Manages {
		v.session.Manages = manages
		if err := setSealed(ctx, v, sessionCookie, v.session, sessionLife); err != nil {
			return err
		}
	}
	if !policy.Capabilities(caller.User.Capabilities).Any(v.capabilities()...) {
		return errSignedOut
	}
	v.SetCaller(caller)
	return nil
}

func (v *visit) record(event string) audit.Record {
	record := v.NewRecord(event)
	record.Door, record.Outcome = tokens.DoorConsole, audit.OK
	if v.Actor == gateway.Anonymous {
		record.User, record.Connection = v.session.User, v.session.Connection
	}
	return record
}
