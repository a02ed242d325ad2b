package console

import (
	"context"
	"crypto/rand"
	"embed"
	"net/http"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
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
	Once    string // tells this page's forms from the same on another
	Waiting int    // for review
	Pause   string
	Notice  notice
	Page    T
}

type item struct{ Path, Title string }

var menu = []item{
	{"", "Overview"}, {"/connect", "Connect"}, {"/connections", "Connections"},
	{"/tools", "Tools"}, {"/activity", "Activity"}, {"/approvals", "Review"},
}

// screen is a page for a person who has signed in.
type screen[T any] struct {
	template *page.Template[view[T]]
	frame    page.Frame
	section  string
}

func newScreen[T any](file, section string, frame page.Frame) screen[T] {
	extras := page.Extras{Style: asset("console.css") + clientRules(), Script: asset("console.js") + asset("preview.js"), Funcs: words}
	return screen[T]{template: page.New[view[T]](asset("shell.html")+asset(file), extras), frame: frame, section: section}
}

// show sends the page, with the notice that the last form left.
func (s screen[T]) show(ctx context.Context, v *visit, data T) error {
	return s.showWith(ctx, v, v.takeNotice(ctx), http.StatusOK, data)
}

func (s screen[T]) showWith(ctx context.Context, v *visit, n notice, status int, data T) error {
	waiting, err := v.countWaiting(ctx)
	if err != nil {
		return err
	}
	s.frame.Site, s.frame.Wide = v.URL, true
	s.template.Send(v.w, status, s.frame, view[T]{
		Base: v.link(""), Section: s.section, Menu: menu, User: v.session.User, Manages: admin.Manages(v.Request), FormKey: v.session.FormKey,
		Once: rand.Text(), Waiting: waiting, Pause: describePause(v.switches), Notice: n, Page: data,
	})
	return nil
}

func describePause(switches site.Switches) string {
	switch {
	case switches.Operator == site.PauseAll:
		return "The operator has paused the endpoint, so agents can do nothing. Only the operator can lift that."
	case switches.Owner == site.PauseAll:
		return "The endpoint is paused, so agents can do nothing."
	case switches.Operator == site.PauseWrites:
		return "The operator has made the endpoint read-only, so agents can change nothing. Only the operator can lift that."
	case switches.Owner == site.PauseWrites:
		return "The endpoint is read-only, so agents can change nothing."
	}
	return ""
}
