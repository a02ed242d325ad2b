package gateway_test

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gatewaytest"
	"github.com/caddywpmcp/caddy-wpmcp/internal/jobs"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// startJob returns the arguments that name the job, once that has ended or waits for something.
func startJob(t *testing.T, agent gatewaytest.Agent, tool string, arguments args) args {
	t.Helper()
	id := agent.Call("job_start", args{"tool": tool, "arguments": arguments}).OK().Str("id")
	synctest.Wait()
	return args{"id": id}
}

func wantJob(t *testing.T, agent gatewaytest.Agent, job args, status, reason string) {
	t.Helper()
	time.Sleep(time.Second) // A job whose write met its heartbeat's tries again after a pause.
	reply := agent.Call("job_status", job).OK()
	equal(t, "the job in "+reply.Body, []string{reply.Str("status"), reply.Str("result.reason")}, []string{status, reason})
}

func TestAJobOutlastsTheTimeout(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id, release := g.Token(g.WP.Editor, "write"), draft(g), g.WP.Hold(savePost)
		defer release()
		job := startJob(t, agent, "update_post", retitle(id, "New"))
		time.Sleep(5 * gatewaytest.Timeout)
		wantJob(t, agent, job, "running", "")
		release()
		wantJob(t, agent, job, "completed", "")
		wantTitle(t, g, id, "New")
		equal(t, "records", outcomes(g, "update_post"), []string{"ok"})
	})
}

func TestAJobIsRefusedAsItsCallWouldBe(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id := g.Token(g.WP.Editor, "write"), draft(g)
		for tool, reason := range map[string]string{
			"nothing": "unknown_tool", "delete_post": "tier_not_granted", "update_post": "bad_arguments", "job_start": "bad_arguments",
		} {
			agent.Call("job_start", args{"tool": tool}).Fails(reason)
		}
		wantJob(t, agent, startJob(t, agent, "update_post", args{"id": id, "status": "publish"}), "failed", "tier_not_granted")
		requireApproval(g, policy.Write)
		wantJob(t, agent, startJob(t, agent, "update_post", retitle(id, "New")), "failed", "approval_required")
		equal(t, "saves", g.WP.Count(savePost), 0)
	})
}

func TestAJobsResultNeedsItsCredentialAndTiers(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent := g.Token(g.WP.Editor, "pii")
		job := startJob(t, agent, "get_post", args{"id": g.WP.AddPost(wptest.Post{Status: "private", Title: "Secret"})})
		equal(t, "the title", agent.Call("job_status", job).OK().Str("result.title"), "Secret")
		agent.From(gatewaytest.Cafe).Call("job_status", job).Fails("untrusted_address")
		other := g.Token(g.WP.Editor, "pii")
		other.Call("job_status", job).Fails("no_job")
		other.Call("job_cancel", job).Fails("no_job")
	})
}

func TestJobStatusWaitsForTheEnd(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, release := g.Token(g.WP.Editor, "write"), g.WP.Hold(savePost)
		defer release()
		job := startJob(t, agent, "update_post", retitle(draft(g), "New"))
		job["wait"] = true
		began := time.Now()
		time.AfterFunc(30*time.Second, release)
		for _, want := range []string{"running", "completed"} {
			equal(t, "the job", agent.Call("job_status", job).OK().Str("status"), want)
		}
		equal(t, "the wait", time.Since(began).Round(time.Second), 30*time.Second)
	})
}

func TestAJobIsStoppedBeforeItsChange(t *testing.T) {
	for name, stop := range map[string]func(*testing.T, *gw, gatewaytest.Agent, args){
		"cancelled": func(_ *testing.T, _ *gw, agent gatewaytest.Agent, job args) { agent.Call("job_cancel", job).OK() },
		"writes_paused": func(t *testing.T, g *gw, _ gatewaytest.Agent, _ args) {
			g.Must(admin.Pause(t.Context(), g.Operator(), admin.Pausing{Writes: true}))
		},
		"revoked": func(t *testing.T, g *gw, agent gatewaytest.Agent, _ args) {
			g.Must(admin.Revoke(t.Context(), g.Operator(), admin.Revocation{ID: agent.Connection}))
		},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func(t *testing.T, g *gw) {
				agent, id, read := g.Token(g.WP.Editor, "write"), draft(g), make(chan struct{})
				g.WP.After(readPost, func() { <-read })
				stop(t, g, agent, startJob(t, agent, "update_post", retitle(id, "New")))
				close(read)
				time.Sleep(time.Minute)
				equal(t, "saves", g.WP.Count(savePost), 0)
				outcome := "refused " + name
				if name == "cancelled" {
					outcome = "error " + name
				}
				equal(t, "records", outcomes(g, "update_post"), []string{outcome})
			})
		})
	}
}

func TestAChangeThatWasSentRunsToItsEnd(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, id, release := g.Token(g.WP.Editor, "write"), draft(g), g.WP.Hold(savePost)
		defer release()
		job := startJob(t, agent, "update_post", retitle(id, "New"))
		agent.Call("job_cancel", job).OK()
		time.Sleep(10 * time.Second)
		release()
		wantJob(t, agent, job, "completed", "")
		wantTitle(t, g, id, "New")
	})
}

func TestQueuedJobs(t *testing.T) {
	run(t, func(t *testing.T, g *gw) {
		agent, post := g.Token(g.WP.Editor, "write"), args{"id": live(g)}
		first, second := g.WP.Hold(readPost), g.WP.Hold(readPost)
		defer first()
		defer second()
		startJob(t, agent, "get_post", post)
		startJob(t, agent, "get_post", post)
		queued, cancelled := startJob(t, agent, "create_post", args{"title": "New"}), startJob(t, agent, "list_posts", nil)
		wantJob(t, agent, queued, "queued", "")
		for range jobs.MaxUnfinished - 4 {
			startJob(t, agent, "get_post", post)
		}
		agent.Call("job_start", args{"tool": "get_post", "arguments": post}).Fails("too_many_jobs")

		agent.Call("job_cancel", cancelled).OK()
		wantJob(t, agent, cancelled, "cancelled", "")
		time.Sleep(10 * time.Second)
		equal(t, "records", outcomes(g, "list_posts"), []string{"refused job_stopped"})

		// A job is judged by the configuration under which it begins.
		g.Configure(func(c *site.Endpoint) { c.Trusts = func(policy.Address, *tokens.Connection) bool { return false } })
		first()
		wantJob(t, agent, queued, "failed", "untrusted_address")
		equal(t, "posts", len(g.WP.Posts()), 1)
	})
}
