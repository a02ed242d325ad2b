package admin_test

import (
	"net/http"
	"testing"
	"time"

	gt "github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
)

func TestNewDatesAndANewUserMakeNoNewSite(t *testing.T) {
	for _, role := range []string{"author", "administrator"} {
		t.Run(role, func(t *testing.T) {
			gt.Run(t, func(t *testing.T, g *gt.Gateway) {
				g.WP = wptest.New(gt.URL)
				for range 2 {
					g.WP.AddPost(wptest.Post{Title: "Hello", Status: "publish"})
				}
				later()
				agent := g.Token(g.WP.Editor, "write")
				draft(agent, "Early")
				later()
				for _, post := range g.WP.Posts() {
					g.WP.EditPost(post.ID, func(p *wptest.Post) { p.Date, p.Modified = time.Now(), time.Now() })
				}
				g.Basic(g.WP.AddUser("hired", role)).Ping()
				gt.Equal(t, "installations set aside", len(earlier(t, g)), 0)
				gt.Equal(t, "the history", history(agent), "Early")
			})
		})
	}
}

func TestARateLimitMakesNoNewSite(t *testing.T) {
	gt.Run(t, func(t *testing.T, g *gt.Gateway) {
		g.WP = install()
		draft(g.Token(g.WP.Editor, "write"), "Early")
		later()
		hired := g.Basic(g.WP.AddUser("hired", "administrator"))
		for _, route := range []string{"posts", "users", "users"} {
			g.WP.Refuse("GET /wp/v2/"+route, http.StatusTooManyRequests, "too_many_requests")
		}
		hired.Ping()
		gt.Equal(t, "installations set aside", len(earlier(t, g)), 0)
	})
}
