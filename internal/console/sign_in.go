package console

import (
	"context"
	"crypto/rand"
	"errors"
	"net/http"
	"net/url"
	"regexp"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/signin"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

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
	return signin.Flow[string]{Connections: &v.Connections, Callback: v.EndpointURL() + Path + signin.CallbackSuffix, Capabilities: v.capabilities(), Address: v.Address, Login: v.Endpoint.LoginPage}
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
		record.Outcome, record.Reason = audit.Refused, string(page.Explain(err).Reason)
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
