package console

import (
	"context"
	"net/http"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// pausePatience is how long a pause from the outage's own page waits for WordPress to vouch for its owner.
const pausePatience = 3 * time.Second

type outageView struct {
	Problem *fault.Error
	Owner   site.Pause
	Unsent  bool // a form came, and was not served
}

var outageScreen = newScreen[outageView]("outage.html", "", page.Frame{Title: "WordPress does not answer"})

// tightens reports whether the request is an owner's pause that takes access away, and gives none.
func (v *visit) tightens() bool {
	state := v.r.PostForm.Get("state")
	return v.session.Manages && v.route == "POST /" && (state == "paused" || state == "read-only" && v.switches.Owner != site.PauseAll)
}

// enterUnchecked lets in an owner for whom WordPress cannot vouch at present, on its last word. They can only pause.
func (v *visit) enterUnchecked(ctx context.Context, outage error) error {
	c, err := v.Connections.Get(ctx, v.session.Connection)
	if err != nil || !v.session.Manages || c.State(time.Now()) != tokens.Active {
		return outage
	}
	v.outage = outage
	v.SetCaller(&tokens.Caller{
		Door: c.Door, ID: c.ID, Client: c.Name, Connection: &c,
		User: &wordpress.User{ID: c.UserID, Login: c.User, Capabilities: wordpress.Capabilities{"manage_options": true}},
	})
	return nil
}

// showOutage stands in for every page and every other form.
func (v *visit) showOutage(ctx context.Context) error {
	data := outageView{Problem: page.Explain(v.outage), Owner: v.switches.Owner, Unsent: v.r.Method == http.MethodPost}
	return outageScreen.showWith(ctx, v, v.takeNotice(ctx), http.StatusServiceUnavailable, data)
}
