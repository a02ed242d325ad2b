package console

import (
	"context"
	"embed"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
)

//go:embed assets
var assets embed.FS

func asset(name string) string {
	text, err := assets.ReadFile("assets/" + name)
	if err != nil {
		panic(err)
	}
	return string(text)
}

// view is what every page's template gets.
type view[T any] struct {
	Base    string // the console's path
	Section string // the path of the menu's current item
	Menu    []item
	User    string
	Manages bool
	FormKey string
	Waiting int // requests for approval
	Pause   string
	Notice  notice
	Page    T
}

type item struct{ Path, Title string }

var menu = []item{
	{"", "Overview"}, {"/connect", "Connect"}, {"/connections", "Connections"},
	{"/tools", "Tools"}, {"/activity", "Activity"}, {"/approvals", "Approvals"},
}

// screen is a page for a person who has signed in.
type screen[T any] struct {
	template *page.Template[view[T]]
	frame    page.Frame
	section  string
}

func newScreen[T any](file, section string, frame page.Frame) screen[T] {
	extras := page.Extras{Style: asset("console.css"), Script: asset("console.js"), Funcs: words}
	return screen[T]{template: page.New[view[T]](asset("shell.html")+asset(file), extras), frame: frame, section: section}
}

// show sends the page, with the notice that the last form left.
func (s screen[T]) show(ctx context.Context, v *visit, data T) error {
	return s.showWith(ctx, v, v.takeNotice(ctx), http.StatusOK, data)
}

func (s screen[T]) showWith(ctx context.Context, v *visit, n notice, status int, data T) error {
	waiting, err := admin.ListApprovals(ctx, v.Site, admin.ApprovalFilter{})
	if err != nil {
		return err
	}
	s.frame.Site, s.frame.Wide = v.URL, true
	s.template.Send(v.w, status, s.frame, view[T]{
		Base: v.link(""), Section: s.section, Menu: menu, User: v.session.User, Manages: admin.Manages(v.Site), FormKey: v.session.FormKey,
		Waiting: len(waiting), Pause: describePause(v.switches), Notice: n, Page: data,
	})
	return nil
}

func describePause(switches gateway.Switches) string {
	switch {
	case switches.Operator == gateway.PauseAll:
		return "The operator has paused the endpoint, so agents can do nothing. Only the operator can lift that."
	case switches.Owner == gateway.PauseAll:
		return "The endpoint is paused, so agents can do nothing."
	case switches.Operator == gateway.PauseWrites:
		return "The operator has made the endpoint read-only, so agents can change nothing. Only the operator can lift that."
	case switches.Owner == gateway.PauseWrites:
		return "The endpoint is read-only, so agents can change nothing."
	}
	return ""
}

// notice is how a form ended. It reaches the next page in a sealed cookie, so that a reload repeats nothing.
type notice struct {
	Session string `json:"s"`
	Text    string `json:"t"`
	Bad     bool   `json:"b,omitzero"`
	Token   string `json:"k,omitzero"` // shown this once
}

const noticeCookie = "wpmcp-notice"

func (v *visit) takeNotice(ctx context.Context) notice {
	n, err := getSealed[notice](ctx, v, noticeCookie)
	if err != nil || n.Session != v.session.Connection {
		return notice{}
	}
	v.dropCookie(noticeCookie)
	return n
}

// conclude ends a form: it leads on to the path with the notice or, after a mistake, with that.
func (v *visit) conclude(ctx context.Context, path string, n notice, err error) error {
	const maxText = 1500 // A cookie holds 4 KB.
	if mistake, ok := errors.AsType[*admin.Mistake](err); ok {
		n = notice{Text: sentence(mistake.Message), Bad: true}
	} else if err != nil {
		return err
	}
	n.Session, n.Text = v.session.Connection, blocks.Clip(n.Text, maxText)
	if err := setSealed(ctx, v, noticeCookie, n, time.Minute); err != nil {
		return err
	}
	page.Redirect(v.w, v.link(path))
	return nil
}

// sentence makes one of an operation's message, which is written to follow "Error: ".
func sentence(message string) string {
	if message == "" {
		return ""
	}
	if !strings.HasPrefix(message, "http") {
		message = strings.ToUpper(message[:1]) + message[1:]
	}
	return strings.TrimSuffix(message, ".") + "."
}
