package console

import (
	"context"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/blocks"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
)

// notice is how a form ended. It reaches the next page in a sealed cookie, so that a reload repeats nothing.
type notice struct {
	Session string `json:"s"`
	Text    string `json:"t"`
	Bad     bool   `json:"b,omitzero"`
	Token   string `json:"k,omitzero"` // shown this once
}

// mistakeIn gives the notice for an error that is the visitor's own.
func mistakeIn(err error) (notice, bool) {
	if fault.Is(err, fault.BadRequest) {
		return notice{Text: sentence(err.Error()), Bad: true}, true
	}
	return notice{}, false
}

func withWarnings(text string, warnings []string) string {
	return strings.Join(append([]string{text}, warnings...), " ")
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
	if mistake, ok := mistakeIn(err); ok {
		n = mistake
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
