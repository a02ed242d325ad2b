package admin_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// waiting is an editor's call that would change a live post, and waits for approval.
type waiting struct {
	agent    gatewaytest.Agent
	post     int
	decision admin.Decision
}

func (w waiting) repeat() gatewaytest.Reply {
	return w.agent.Call("replace_text", args{"id": w.post, "old_text": "two", "new_text": "three"})
}

func ask(g *gw) waiting {
	g.Configure(func(c *site.Endpoint) { c.Approval.Tiers = policy.Publish })
	w := waiting{agent: g.Token(g.WP.Editor, "write", "publish"), post: g.WP.AddPost(wptest.Post{Title: "News", Content: "one two"})}
	w.decision.ID = w.repeat().Fails("approval_required").Str("approval_id")
	return w
}

func TestWhoMayApprove(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		w := ask(g)
		refused(t)(admin.Approve(t.Context(), g.Person(g.WP.Author), w.decision))
		refused(t)(admin.Deny(t.Context(), g.Person(g.WP.Author), w.decision))
		g.Configure(func(c *site.Endpoint) { c.Approval.AdminsOnly = true })
		refused(t)(admin.Approve(t.Context(), g.Person(g.WP.Editor), w.decision))
		w.repeat().Fails("approval_required")

		approved, err := admin.Approve(t.Context(), g.Person(g.WP.Admin), w.decision)
		g.Must(nil, err)
		equal(t, "who decided", approved.DecidedBy, "alice")
		w.repeat().OK()
		refused(t)(admin.Approve(t.Context(), g.Operator(), w.decision))
	})
}

func TestAnApprovalCanBeTakenBack(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		w, editor := ask(g), g.Person(g.WP.Editor)
		g.Must(admin.Approve(t.Context(), editor, w.decision))
		g.Must(admin.Deny(t.Context(), editor, w.decision))
		w.repeat().Fails("approval_denied")
	})
}

func TestAChangedTargetMustBeSeenAgain(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		w := ask(g)
		time.Sleep(time.Second)
		g.WP.EditPost(w.post, func(p *wptest.Post) { p.Content = "zero one two" })
		refused(t)(admin.Approve(t.Context(), g.Operator(), w.decision))

		shown, err := admin.ReviewApproval(t.Context(), g.Operator(), w.decision.ID)
		g.Must(nil, err)
		equal(t, "it is marked, and shows the new text", shown.Review.Changed && strings.Contains(shown.Review.Diff.String(), "zero one three"), true)
		equal(t, "saves while reviewing", g.WP.Count("POST /wp/v2/posts/*"), 0)
		w.decision.Seen = shown.Review.Seen
		g.Must(admin.Approve(t.Context(), g.Operator(), w.decision))
		w.repeat().OK()
		equal(t, "the content", g.WP.Post(w.post).Content, "zero one three")
	})
}

func TestACallThatNoLongerFitsCannotBeApproved(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		w := ask(g)
		g.WP.EditPost(w.post, func(p *wptest.Post) { p.Content = "something else" })
		shown, err := admin.ReviewApproval(t.Context(), g.Operator(), w.decision.ID)
		g.Must(nil, err)
		equal(t, "it is overtaken", shown.Review.Overtaken != "", true)
		w.decision.Seen = shown.Review.Seen
		refused(t)(admin.Approve(t.Context(), g.Operator(), w.decision))
	})
}

func TestARequestEndsWithItsConnection(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		w := ask(g)
		g.Must(admin.Revoke(t.Context(), g.Operator(), admin.Revocation{ID: w.agent.Connection}))
		listed, err := admin.ListApprovals(t.Context(), g.Operator(), admin.ApprovalFilter{All: true})
		g.Must(nil, err)
		equal(t, "requests", len(listed), 0)
		refused(t)(admin.Approve(t.Context(), g.Operator(), w.decision))
	})
}

func TestExplainAgreesWithTheCallAndChangesNothing(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		g.Configure(func(c *site.Endpoint) { c.Approval.Tools = policy.Patterns{"trash_post"} })
		agent, id := g.Token(g.WP.Editor, "write"), g.WP.AddPost(wptest.Post{Status: "draft", Title: "Old"})
		for _, c := range []struct{ tool, field, value, ip, reason string }{
			{"update_post", "status", "publish", gatewaytest.Office, "tier_not_granted"},
			{"update_post", "title", "New", gatewaytest.Cafe, "untrusted_address"},
			{"update_post", "version", "0-0-0", gatewaytest.Office, "bad_arguments"},
			{"trash_post", "type", "post", gatewaytest.Office, "approval_required"},
			{"update_post", "title", "New", gatewaytest.Office, ""},
		} {
			before, events := g.WP.Posts(), g.Events()
			explained, err := admin.Explain(t.Context(), g.Operator(), admin.Question{
				Tool: c.tool, Arguments: fmt.Sprintf(`{"id":%d,%q:%q}`, id, c.field, c.value), IP: c.ip, Connection: agent.Connection,
			})
			g.Must(nil, err)
			equal(t, "the verdict", []any{explained.Allowed, explained.Reason}, []any{c.reason == "", c.reason})
			equal(t, "posts and events", []any{g.WP.Posts(), g.Events()}, []any{before, events})
			agent.From(c.ip).Call(c.tool, args{"id": id, c.field: c.value}).Fails(c.reason)
		}
	})
}

func TestExplainRunsNoPluginsTool(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		const route = "/acme/v1/report"
		g.WP.Route("GET", route)
		g.Configure(func(c *site.Endpoint) {
			c.Plugins.Sources.Routes = []sources.Route{{Name: "acme_report", Tiers: policy.Read, Method: "GET", Path: route}}
		})
		explained, err := admin.Explain(t.Context(), g.Operator(), admin.Question{Tool: "acme_report", Connection: g.Token(g.WP.Editor).Connection})
		g.Must(nil, err)
		equal(t, "the verdict, and requests to the plugin", []any{explained.Allowed, g.WP.Count("GET " + route)}, []any{true, 0})
	})
}
