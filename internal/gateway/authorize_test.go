package gateway_test

import (
	"net/http"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/sources"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/policy/guard"
	"github.com/caddywpmcp/caddy-wpmcp/policy/rule"
)

func TestTheTargetAndArgumentsDecideTheTiers(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		private := g.WP.AddPost(wptest.Post{Status: "private", Title: "Secret"})
		for _, c := range []struct {
			tool      string
			arguments args
			tiers     string // beside read
		}{
			{"get_post", args{"id": private}, "pii"},
			{"get_post", args{"id": g.WP.AddPost(wptest.Post{Title: "Locked", Password: "sesame"})}, "pii"},
			{"list_comments", args{"status": "hold"}, "pii"},
			{"create_post", args{"title": "New"}, "write"},
			{"create_post", args{"title": "New", "status": "publish"}, "write publish"},
			{"create_post", args{"content": "<script>alert(1)</script>"}, "write dangerous"},
			{"update_post", args{"id": draft(g), "status": "publish"}, "write publish"},
			{"update_post", args{"id": live(g), "slug": "moved"}, "write publish"},
			{"trash_post", args{"id": draft(g)}, "write"},
			{"trash_post", args{"id": live(g)}, "write publish"},
			{"delete_post", args{"id": live(g), "confirm": true}, "publish dangerous"},
		} {
			needed, before := strings.Fields(c.tiers), g.WP.Posts()
			for _, lacking := range needed {
				others := strings.Replace("pii write publish dangerous", lacking, "", 1)
				g.Token(g.WP.Admin, others).Call(c.tool, c.arguments).Fails("tier_not_granted")
			}
			equal(t, "the posts after refusals of "+c.tool, g.WP.Posts(), before)
			g.Token(g.WP.Admin, needed...).Call(c.tool, c.arguments).OK()
			recorded, _ := policy.ParseTiers(g.Records(audit.Filter{Tool: c.tool})[0].Tiers...)
			equal(t, "the recorded tiers of "+c.tool, (recorded &^ policy.Read).Names(), needed)
		}
	})
}

func TestTheSiteIsTheCeiling(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent := g.Token(g.WP.Admin, "write", "publish", "dangerous")
		g.Configure(func(c *site.Endpoint) {
			c.Allow, c.Tools.Except = policy.Read|policy.Write, policy.Patterns{"trash_*"}
		})
		agent.Call("create_post", args{"title": "New", "status": "publish"}).Fails("tier_not_allowed")
		listed := agent.RPC("tools/list", nil).OK().Body
		for _, tool := range []string{"delete_post", "trash_post"} {
			agent.Call(tool, args{"id": draft(g)}).Fails("unknown_tool")
			equal(t, "the record", outcomes(g, tool), []string{"refused tool_not_offered"})
			equal(t, tool+" is listed", strings.Contains(listed, `"name":"`+tool+`"`), false)
		}
		agent.Call("no_such_tool", nil).Fails("unknown_tool")
		equal(t, "the record", outcomes(g, "no_such_tool"), []string{"refused unknown_tool"})
	})
}

func TestACallerWhoMayNotIsNotToldOfItsArguments(t *testing.T) {
	run(t, func(_ *testing.T, g *gw) {
		nonsense := args{"nonsense": true}
		g.Token(g.WP.Editor).Call("create_post", nonsense).Fails("tier_not_granted")
		g.TokenFor(g.WP.Editor, admin.NewConnection{Tools: []string{"list_*"}}).Call("get_post", nonsense).Fails("tool_not_granted")
		g.Token(g.WP.Author, "publish").Call("moderate_comment", nonsense).Fails("missing_capability")
		g.Token(g.WP.Editor, "write").Call("create_post", nonsense).Fails("bad_arguments")
	})
}

func TestWordPressHasTheLastWord(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		g.Basic(g.WP.Subscriber).Ping().Refused(403, "missing_capability")
		id := draft(g)
		g.Token(g.WP.Author, "write").Call("update_post", retitle(id, "New")).Fails("wordpress_refused")
		g.Token(g.WP.Contributor, "write", "publish").Call("create_post", args{"title": "New", "status": "publish"}).Fails("wordpress_refused")
		equal(t, "posts", len(g.WP.Posts()), 1)
		wantTitle(t, g, id, "Old")
	})
}

func TestAddresses(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		away, id := g.Token(g.WP.Editor, "write", "pii").From(gatewaytest.Cafe), draft(g)
		away.Call("get_post", args{"id": id}).OK()
		away.Call("get_post", args{"id": g.WP.AddPost(wptest.Post{Status: "private", Title: "Secret"})}).Fails("untrusted_address")
		away.Call("update_post", retitle(id, "New")).Fails("untrusted_address")
		away.From("").Call("update_post", retitle(id, "New")).Fails("untrusted_address")
		wantTitle(t, g, id, "Old")

		bound := g.TokenFor(g.WP.Editor, admin.NewConnection{IPs: []string{"198.51.100.0/24"}})
		bound.Ping().Refused(403, "wrong_address")
		bound.From(gatewaytest.Cafe).Ping().OK()
	})
}

func TestDeletingNeedsConfirmation(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		id := draft(g)
		g.Token(g.WP.Editor, "dangerous").Call("delete_post", args{"id": id}).Fails("not_confirmed")
		wantTitle(t, g, id, "Old")
	})
}

func deny(g *gw, expression string, reportOnly bool) {
	program, err := rule.Compile(expression)
	g.Must(nil, err)
	g.Configure(func(c *site.Endpoint) {
		c.Plugins.Rules = []site.Rule{{Name: "house", Program: program, ReportOnly: reportOnly}}
	})
}

func TestRulesSeeTheTiersThatTheTargetAdds(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "write", "publish", "pii"), live(g)
		deny(g, `"publish" in tiers || "pii" in tiers`, false)
		agent.Call("update_post", retitle(draft(g), "New")).OK()
		agent.Call("update_post", retitle(id, "New")).Fails("denied_by_rule")
		wantTitle(t, g, id, "Old")

		// Neither a result nor an error may quote what the rule guards.
		private := g.WP.AddPost(wptest.Post{Status: "private", Title: "Secret"})
		for _, reply := range []gatewaytest.Reply{
			agent.Call("get_post", args{"id": private}),
			agent.Call("update_post", args{"id": private, "title": "New", "version": "0-0-0"}),
		} {
			equal(t, "the title is quoted", strings.Contains(reply.Fails("denied_by_rule").Body, "Secret"), false)
		}
	})
}

func TestARuleThatCannotBeAppliedRefuses(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		deny(g, `args.title > 3`, false)
		g.Token(g.WP.Editor, "write").Call("create_post", args{"title": "New"}).Fails("rule_error")
		equal(t, "posts", len(g.WP.Posts()), 0)
	})
}

func TestARuleThatOnlyReports(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		deny(g, `user == "erika"`, true)
		g.Token(g.WP.Editor, "write").Call("create_post", args{"title": "New"}).OK()
		equal(t, "the record's detail", g.Records(audit.Filter{Tool: "create_post"})[0].Detail, "report-only rule house")
	})
}

func TestGuards(t *testing.T) {
	for kind, c := range map[string]struct {
		guard     guard.Config
		good, bad string
	}{
		"sql":    {guard.Config{ReadOnly: true}, "SELECT ID FROM wp_posts", "DELETE FROM wp_posts"},
		"path":   {guard.Config{}, "wp-content/uploads/notes.txt", "../wp-config.php"},
		"wp_cli": {guard.Config{}, "post list", "db drop --yes"},
	} {
		t.Run(kind, func(t *testing.T) {
			run(t, func(t *testing.T, g *gw) {
				const route = "/acme/v1/do"
				g.WP.Route(http.MethodPost, route, "input")
				c.guard.Kind, c.guard.Tool, c.guard.Arguments = kind, "acme_do", []string{"input"}
				binding, err := c.guard.Bind()
				g.Must(nil, err)
				g.Configure(func(config *site.Endpoint) {
					config.Plugins.Sources.Routes = []sources.Route{{Name: "acme_do", Tiers: policy.Write, Method: http.MethodPost, Path: route}}
					config.Plugins.Sources.Guards = []guard.Binding{binding}
				})
				agent := g.Token(g.WP.Admin, "write")
				agent.Call("acme_do", args{"input": c.bad}).Fails("guard_" + kind)
				agent.Call("job_start", args{"tool": "acme_do", "arguments": args{"input": c.bad}}).Fails("guard_" + kind)
				agent.Call("acme_do", args{"input": c.good}).OK()
				equal(t, "requests to the plugin", g.WP.Count("POST "+route), 1)
			})
		})
	}
}

func TestPersonalDataIsHiddenOrMasked(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		const email = "visitor@example.org"
		g.WP.AddComment(wptest.Comment{Post: live(g), Content: "Hello", AuthorName: "A visitor", AuthorEmail: email})
		reader, moderator := g.Token(g.WP.Editor), g.Token(g.WP.Editor, "pii")
		equal(t, "without pii", reader.Call("list_comments", nil).OK().Get("items.0.author_email"), nil)
		reader.Call("list_comments", args{"reveal": true}).Fails("tier_not_granted")
		if masked := moderator.Call("list_comments", nil).OK().Str("items.0.author_email"); masked == "" || masked == email {
			t.Errorf("with pii the address is %q", masked)
		}
		equal(t, "revealed", moderator.Call("list_comments", args{"reveal": true}).OK().Str("items.0.author_email"), email)
	})
}
