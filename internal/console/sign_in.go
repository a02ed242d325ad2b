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
	Link   string
	Review bool // the visitor is on the way to something that waits for a decision
	Unsent bool // a form came too late
}

var signInPage = page.New[signInView](asset("sign_in.html"), page.Extras{})

// offerSignIn stands in for any page until the visitor has signed in. It starts no PHP.
func (v *visit) offerSignIn() error {
	view := signInView{Link: v.link("/sign-in"), Review: reviewPath.MatchString(v.path), Unsent: v.r.Method == http.MethodPost}
	if next := returnPath(v.path); next != "" {
		view.Link += "?next=" + url.QueryEscape(next)
	}
	status := http.StatusOK
	if view.Unsent {
		status = http.StatusForbidden
	}
	signInPage.Send(v.w, status, page.Frame{Title: "Sign in", Site: v.URL}, view)
	return nil
}

var (
	reviewPath = regexp.MustCompile(`^/(approvals|sets|proposals)/.`)
	// pagePath leaves out an export, which is no page to arrive on, and a preview, which writes an autosave.
	pagePath = regexp.MustCompile(`^/(connect|connections|link|tools|activity|approvals|(approvals|changes|sets|proposals|rollback)/[\w-]{1,48})$`)
)

// returnPath gives the path if a sign-in may lead back to it, or else that of the overview, which is empty.
func returnPath(path string) string { return pagePath.FindString(strings.TrimSuffix(path, "/")) }

func (v *visit) flow() signin.Flow[string] {
	return signin.Flow[string]{Connections: &v.Connections, Callback: v.EndpointURL() + Path + signin.CallbackSuffix, Capabilities: v.capabilities(), Address: v.Address, Login: v.Endpoint.LoginPage}
}

func (v *visit) startSignIn(context.Context) error {
	return v.flow().Start(v.w, v.r, "Console for AI agents", returnPath(v.r.URL.Query().Get("next")))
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
