package console

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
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
	FormKey    string `json:"f"` // every form must carry it
}

var errSignedOut = errors.New("nobody is signed in")

// cookie is for the console's path alone, so that PHP never sees it.
func (v *visit) cookie(name, value string, life time.Duration) *http.Cookie {
	cookie := &http.Cookie{ //nolint:gosec // Secure follows.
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
	return slices.Concat(v.Config.Capabilities, []string{"manage_options"})
}

// enter makes the session's person the site's caller. A pause does not keep them out: this is where it is lifted.
func (v *visit) enter(ctx context.Context) (err error) {
	if v.switches, err = v.Switches(ctx); err != nil {
		return err
	}
	caller, err := v.Connections.Enter(ctx, v.switches.Epoch, v.session.Connection, func(c *tokens.Connection) bool { return c.Door == tokens.DoorConsole })
	if _, denied := errors.AsType[*tokens.Denial](err); denied || errors.Is(err, tokens.ErrNoConnection) {
		return errSignedOut
	} else if err != nil {
		return err
	}
	if !policy.Capabilities(caller.User.Capabilities).Any(v.capabilities()...) {
		return errSignedOut
	}
	v.Caller = caller
	return nil
}

func (v *visit) record(event string) audit.Record {
	record := v.NewRecord(event)
	record.Door, record.Outcome = tokens.DoorConsole, audit.OK
	if v.Caller == nil {
		record.User, record.Connection = v.session.User, v.session.Connection
	}
	return record
}

type signInView struct {
	Link     string
	Approval bool // the visitor is on the way to one
	Unsent   bool // a form came too late
}

var signInPage = page.New[signInView](asset("sign_in.html"), page.Extras{})

// offerSignIn stands in for any page until the visitor has signed in. It starts no PHP.
func (v *visit) offerSignIn() error {
	view := signInView{Link: v.link("/sign-in"), Approval: strings.HasPrefix(Path+v.path, ApprovalPath), Unsent: v.r.Method == http.MethodPost}
	if returnPath.MatchString(v.path) {
		view.Link += "?next=" + url.QueryEscape(v.path)
	}
	status := http.StatusOK
	if view.Unsent {
		status = http.StatusForbidden
	}
	signInPage.Send(v.w, status, page.Frame{Title: "Sign in", Site: v.URL}, view)
	return nil
}

// returnPath matches the pages to which a sign-in may lead back.
var returnPath = regexp.MustCompile(`^/(connect|connections|tools|activity|approvals|(approvals|changes)/\w{1,40})$`)

func (v *visit) flow() signin.Flow[string] {
	return signin.Flow[string]{Connections: &v.Connections, Callback: v.Endpoint() + Path + signin.CallbackSuffix, Capabilities: v.capabilities(), Address: v.Address}
}

func (v *visit) startSignIn(context.Context) error {
	return v.flow().Start(v.w, v.r, "Console for AI agents", returnPath.FindString(v.r.URL.Query().Get("next")))
}

func (v *visit) finishSignIn(ctx context.Context) error {
	record, intent := v.record(audit.EventSignIn), audit.Intent{}
	next, c, err := v.flow().Finish(v.w, v.r, func(string) (c tokens.Connection, err error) {
		intent, err = v.Trail.Begin(ctx, record)
		// The site's `allow` and the person's address narrow the tiers, which only an undo uses.
		return tokens.Connection{Door: tokens.DoorConsole, Name: sessionName, Tiers: policy.All, Expires: time.Now().UTC().Add(sessionLife)}, err
	})
	if record.User = c.User; err == nil {
		record.Connection, record.Client = c.ID, c.Name
	} else {
		record.Outcome, record.Reason = audit.Refused, page.Explain(err).Reason
	}
	if intent == (audit.Intent{}) {
		v.Sum(record) // WordPress has vouched for nobody, so anybody can cause this.
	} else {
		v.Finish(intent, record)
	}
	if err != nil {
		return err
	}
	if v.readSession(ctx) == nil {
		_ = v.Connections.End(ctx, v.session.Connection) // The one that this replaces ends within the hour anyway.
	}
	if err := setSealed(ctx, v, sessionCookie, session{Connection: c.ID, User: c.User, FormKey: rand.Text()}, sessionLife); err != nil {
		return err
	}
	page.Redirect(v.w, v.link(next))
	return nil
}

func (v *visit) signOut(ctx context.Context) error {
	if err := v.Connections.End(ctx, v.session.Connection); err != nil && !errors.Is(err, tokens.ErrNoConnection) {
		return err
	}
	record := v.record(audit.EventAdmin)
	record.Tool, record.Client = "sign_out", sessionName
	v.Record(record)
	v.dropCookie(sessionCookie)
	page.Redirect(v.w, v.link(""))
	return nil
}
