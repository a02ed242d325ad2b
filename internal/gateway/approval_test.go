package gateway_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/approvals"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

func requireApproval(g *gw, tiers policy.Tiers) {
	g.Configure(func(c *site.Endpoint) { c.Approval.Tiers = tiers })
}

// approve requires that the reply asks for approval, and gives it.
func approve(t *testing.T, g *gw, reply gatewaytest.Reply) {
	t.Helper()
	g.Must(admin.Approve(t.Context(), g.Operator(), admin.Decision{ID: reply.Fails("approval_required").Str("approval_id")}))
}

func TestAnApprovalIsForOneCallOfOneCredential(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		requireApproval(g, policy.Publish)
		agent, other := g.Token(g.WP.Editor, "write", "publish"), g.Token(g.WP.Editor, "write", "publish")
		call := args{"title": "News", "status": "publish", "tags": []string{"Fresh"}}
		first := agent.Call("create_post", call)
		equal(t, "the repeat's request", agent.Call("create_post", call).Str("approval_id"), first.Str("approval_id"))
		approve(t, g, first)

		other.Call("create_post", call).Fails("approval_required")
		agent.Call("create_post", args{"title": "Other news", "status": "publish"}).Fails("approval_required")
		equal(t, "posts and tags before it is spent", len(g.WP.Posts())+len(g.WP.Terms("post_tag")), 0)
		agent.Call("create_post", call).OK()
		agent.Call("create_post", call).Fails("approval_required")
		equal(t, "posts", len(g.WP.Posts()), 1)
		agent.Call("create_post", args{"title": "A draft"}).OK()
	})
}

func TestCallsAtOnceSpendAnApprovalOnce(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		requireApproval(g, policy.Write)
		agent, call := g.Token(g.WP.Editor, "write"), args{"title": "News"}
		approve(t, g, agent.Call("create_post", call))
		replies := make(chan string)
		for range 8 {
			go func() { replies <- agent.Call("create_post", call).Reason }()
		}
		reasons := map[string]int{}
		for range 8 {
			reasons[<-replies]++
		}
		equal(t, "reasons", reasons, map[string]int{"": 1, "approval_required": 7})
		equal(t, "posts", len(g.WP.Posts()), 1)
	})
}

func TestADeniedCallStaysDenied(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		g.Configure(func(c *site.Endpoint) { c.Approval.Tools = policy.Patterns{"trash_*"} })
		agent, id := g.Token(g.WP.Editor, "write"), draft(g)
		request := agent.Call("trash_post", args{"id": id}).Fails("approval_required").Str("approval_id")
		g.Must(admin.Deny(t.Context(), g.Operator(), admin.Decision{ID: request}))
		agent.Call("trash_post", args{"id": id}).Fails("approval_denied")
		equal(t, "the status", g.WP.Post(id).Status, "draft")
	})
}

func TestAnApprovalEndsWithAnySaveOfItsPost(t *testing.T) {
	for name, edit := range map[string]func(*wptest.Post){
		"the content":   func(p *wptest.Post) { p.Content = "<p>Not what was approved</p>" },
		"another field": func(p *wptest.Post) { p.Excerpt = "Not what was approved" },
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, g *gw) {
				requireApproval(g, policy.Publish)
				agent, id := g.Token(g.WP.Editor, "write", "publish"), draft(g)
				publish := args{"id": id, "status": "publish"}
				approve(t, g, agent.Call("update_post", publish))
				time.Sleep(time.Second)
				g.WP.EditPost(id, edit)
				agent.Call("update_post", publish).Fails("approval_required")
				equal(t, "the status", g.WP.Post(id).Status, "draft")
			})
		})
	}
}

func TestAnApprovalLapses(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		requireApproval(g, policy.Write)
		agent, call := g.Token(g.WP.Editor, "write"), args{"title": "News"}
		approve(t, g, agent.Call("create_post", call))
		time.Sleep(approvals.Life)
		agent.Call("create_post", call).Fails("approval_required")
	})
}

func TestAnApprovalOverrulesNoOtherCheck(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		requireApproval(g, policy.Write)
		agent, call := g.Token(g.WP.Editor, "write"), args{"title": "News"}
		approve(t, g, agent.Call("create_post", call))
		agent.From(gatewaytest.Cafe).Call("create_post", call).Fails("untrusted_address")
		g.Must(admin.Pause(t.Context(), g.Operator(), admin.Pausing{Writes: true}))
		agent.Call("create_post", call).Refused(503, "writes_paused")
		g.Must(admin.Resume(t.Context(), g.Operator(), struct{}{}))
		deny(g, "true", false)
		agent.Call("create_post", call).Fails("denied_by_rule")

		// None of those refusals has spent it.
		deny(g, "false", false)
		agent.Call("create_post", call).OK()
	})
}

func TestPrivateDataWaitsForApproval(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		requireApproval(g, policy.PII)
		agent, id := g.Token(g.WP.Editor, "pii", "write", "publish"), g.WP.AddPost(wptest.Post{Status: "private", Title: "Secret"})
		read := agent.Call("get_post", args{"id": id})
		stale := agent.Call("update_post", args{"id": id, "title": "New", "version": "0-0-0"}).Fails("stale_version")
		equal(t, "the title is quoted", strings.Contains(read.Body+stale.Body, "Secret"), false)
		approve(t, g, read)
		equal(t, "the title", agent.Call("get_post", args{"id": id}).OK().Str("title"), "Secret")
	})
}

func TestWaitingRequestsAreBounded(t *testing.T) {
	run(t, func(_ *testing.T, g *gw) {
		requireApproval(g, policy.Write)
		agent := g.Token(g.WP.Editor, "write")
		for i := range approvals.MaxWaiting {
			agent.Call("create_post", args{"title": fmt.Sprint("Post ", i)}).Fails("approval_required")
		}
		agent.Call("create_post", args{"title": "One more"}).Fails("too_many_approvals")
	})
}
