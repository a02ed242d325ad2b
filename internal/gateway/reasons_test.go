package gateway_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strconv"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
)

// answerWith has WordPress give the JSON to the next request that matches.
func answerWith(g *gw, pattern, body string) {
	g.WP.Intercept(pattern, func(func() *http.Response) (*http.Response, error) {
		w := httptest.NewRecorder()
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.WriteString(body)
		return w.Result(), nil
	})
}

func TestReasonsOfMessages(t *testing.T) {
	run(t, func(_ *testing.T, g *gw) {
		agent := g.Token(g.WP.Editor)
		agent.Send(http.MethodPost, []byte(strings.Repeat("[", 100))).Refused(400, "too_deep")
		agent.Send(http.MethodPost, []byte(`{"jsonrpc":"2.0","id":1,"id":2,"method":"ping"}`)).Refused(400, "duplicate_key")
		agent.RPC("tools/destroy", nil).Refused(200, "unknown_method")
		g.Configure(func(c *site.Endpoint) { c.Server.Prompts = []mcp.Prompt{{Name: "some"}} })
		agent.RPC("prompts/get", args{"name": "none"}).Refused(200, "unknown_prompt")
		agent.RPC("tools/list", args{"_meta": args{
			"io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": args{"roots": args{}},
		}}).Refused(400, "header_mismatch")
		agent.Header = http.Header{"Mcp-Protocol-Version": {"1999-01-01"}}
		equal(t, "the version", agent.Ping().Refused(400, "unsupported_version").Str("requested"), "1999-01-01")
	})
}

func TestReasonsOfSignIn(t *testing.T) {
	run(t, func(_ *testing.T, g *gw) {
		const introspect = "GET /wp/v2/users/me/application-passwords/introspect"
		g.WP.Refuse(introspect, http.StatusNotFound, "rest_user_invalid_id")
		g.Basic(g.WP.Editor).Ping().Refused(403, "not_a_member")
		g.WP.Refuse(introspect, http.StatusNotImplemented, "application_passwords_disabled")
		g.Basic(g.WP.Admin).Ping().Refused(503, "application_passwords_off")
		g.WP.Refuse(introspect, http.StatusForbidden, "blocked_by_plugin")
		g.Basic(g.WP.AddUser("ann", "editor")).Ping().Refused(503, "wordpress_refused")
	})
}

func TestReasonsOfTools(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent := g.Token(g.WP.Admin, "write", "publish", "pii", "dangerous")
		id := g.WP.AddPost(wptest.Post{Status: "draft", Content: "<!-- wp:paragraph -->\n<p>One</p>\n<!-- /wp:paragraph -->"})
		agent.Call("edit_block", args{"id": id, "action": "remove", "position": "1", "expect": "Two"}).Fails("unexpected_block")

		deep := g.WP.AddPost(wptest.Post{Status: "draft", Content: strings.Repeat("<!-- wp:group -->", 2000)})
		agent.Call("get_post", args{"id": deep, "format": "outline"}).Fails("broken_markup")

		g.WP.Refuse(readPost+"/revisions", http.StatusNotFound, "rest_no_route")
		agent.Call("list_revisions", args{"id": id}).Fails("no_revisions")

		answerWith(g, "GET /wp/v2/themes", "[]")
		agent.Call("get_design_system", nil).Fails("no_theme")

		// The tag is never found, so each attempt has a step before the save, and then looks at the post again.
		for i := range 10 {
			answerWith(g, "GET /wp/v2/tags", `{"body":[],"status":200,"headers":{"X-WP-Total":0}}`)
			g.WP.After(readPost, func() { g.WP.EditPost(id, func(p *wptest.Post) { p.Title = "Saved " + strconv.Itoa(i) }) })
		}
		agent.Call("update_post", args{"id": id, "title": "New", "tags": []string{"Fresh"}}).Fails("edited_meanwhile")
		equal(t, "the records", outcomes(g, "edit_block"), []string{"refused unexpected_block"})
	})
}

func TestAPlanThatIsStoppedSaysWhatItMade(t *testing.T) {
	for reason, stop := range map[string]func(*gw){
		"writes_paused": func(g *gw) { g.Must(admin.Pause(context.Background(), g.Operator(), admin.Pausing{Writes: true})) },
		"store_down":    func(g *gw) { g.Must(nil, g.Node.Store.Close()) },
	} {
		t.Run(reason, func(t *testing.T) {
			run(t, func(t *testing.T, g *gw) {
				agent, id := g.Token(g.WP.Editor, "write", "publish"), draft(g)
				g.WP.After("POST /wp/v2/tags", func() { stop(g) })
				body := agent.Call("update_post", args{"id": id, "title": "New", "tags": []string{"Fresh"}}).Refused(503, reason).Body
				if !strings.Contains(body, "were made before that") || !strings.Contains(body, "Fresh") || strings.Contains(body, "nothing was changed") {
					t.Errorf("the reply does not say that the tag was made: %s", body)
				}
				wantTitle(t, g, id, "Old")
			})
		})
	}
}

func TestAnUnknownErrorShowsNothingOfItself(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		w, err := httptest.NewRecorder(), errors.New("open /var/lib/secret")
		g.Serve(func(req *gateway.Request, w http.ResponseWriter, r *http.Request) { req.Refuse(w, r, err) },
			gatewaytest.Office, w, httptest.NewRequest(http.MethodPost, gatewaytest.Endpoint, nil))
		if body := w.Body.String(); w.Code != 503 || !strings.Contains(body, `"internal_error"`) || strings.Contains(body, "/var") {
			t.Errorf("got %d %s", w.Code, body)
		}
		problem := page.Explain(err)
		equal(t, "a page", args{"status": problem.Status, "reason": problem.Reason, "cause": strings.Contains(problem.Message, "/var")},
			args{"status": 500, "reason": fault.Failed, "cause": false})
	})
}
