package integration

import (
	"net/http"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

// jobsHold keeps every request for posts in PHP until the option is deleted.
const jobsHold = `add_filter('rest_pre_dispatch', function ($result, $server, $request) {
	global $wpdb;
	for ($i = 0; $i < 1200 && str_starts_with($request->get_route(), '/wp/v2/posts')
		&& $wpdb->get_var("SELECT 1 FROM $wpdb->options WHERE option_name = 'hold'"); $i++) {
		usleep(50000);
	}
	return $result;
}, 10, 3);`

func jobsStart(agent rig.Client, tool string, args rig.Args) string {
	return agent.Call("job_start", rig.Args{"tool": tool, "arguments": args}).Str("id")
}

func jobsAwait(t *testing.T, agent rig.Client, id, status string) (job rig.JSON) {
	t.Helper()
	rig.Eventually(t, "the job to be "+status, func() bool {
		job = agent.Call("job_status", rig.Args{"id": id})
		return job.Str("status") == status
	})
	return job
}

func jobsTitled(site *rig.Site, title string) int {
	return site.PHP(`return count(get_posts(['title' => $args[0], 'post_status' => 'any']));`, title).Int("")
}

func TestJobsRunAnyPermittedToolForTheirCallerAlone(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway("allow write pii", "trusted_ips 127.0.0.1", "rate_limit off")
	agent := node.As(site.Admin, "read", "write", "pii")

	id := jobsStart(agent, "create_post", rig.Args{"title": "From a job"})
	post := jobsAwait(t, agent, id, "completed").Int("result.id")
	agent.Call("get_post", rig.Args{"id": post}).Want(rig.Args{"title": "From a job", "status": "draft"})
	node.Record(rig.Args{"tool": "create_post", "outcome": "ok", "detail": "job"})
	node.As(site.Admin, "read", "write").CallError("job_status", rig.Args{"id": id}, "no such job")

	agent.CallError("job_start", rig.Args{"tool": "update_settings"}, "Unknown tool")
	agent.CallError("job_start", rig.Args{"tool": "get_post", "arguments": rig.Args{"id": "seven"}}, "id")
	for _, tool := range []string{"job_start", "job_status", "job_cancel"} {
		agent.CallError("job_start", rig.Args{"tool": tool, "arguments": rig.Args{"id": id}}, "another job")
	}
	agent.From("127.0.0.2").CallError("job_start", rig.Args{"tool": "create_post"}, "trusted address")

	published := jobsAwait(t, agent, jobsStart(agent, "create_post", rig.Args{"title": "Live", "status": "publish"}), "failed")
	published.Want(rig.Args{"result.reason": "tier_not_allowed"})
	rig.Equal(t, "posts", jobsTitled(site, "Live"), 0)

	// A result is as guarded as the call that made it.
	users := jobsStart(agent, "list_users", rig.Args{})
	jobsAwait(t, agent, users, "completed")
	agent.From("127.0.0.2").CallError("job_status", rig.Args{"id": users}, "trusted address")
}

func TestJobsOutliveTheTimeoutAndAReloadAndAreCheckedAgain(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("hold", jobsHold))
	node := site.Gateway(allowAll)
	agent := node.As(site.Editor, "read", "write")
	site.PHP(`add_option('hold', 1);`)
	first, second := jobsStart(agent, "get_post", rig.Args{"id": 1}), jobsStart(agent, "get_post", rig.Args{"id": 1})
	jobsAwait(t, agent, first, "running")
	jobsAwait(t, agent, second, "running")
	cancelled, revoked := jobsStart(agent, "create_post", rig.Args{"title": "Never"}), jobsStart(agent, "create_post", rig.Args{"title": "Never"})
	agent.Call("job_cancel", rig.Args{"id": cancelled}).Want(rig.Args{"status": "cancelled"})
	for range 7 {
		jobsStart(agent, "site_info", rig.Args{})
	}
	agent.CallError("job_start", rig.Args{"tool": "site_info"}, "10 unfinished jobs")

	node.Reload(rig.Config{Options: "rate_limit off"})
	site.PHP(`delete_option('hold');`)
	jobsAwait(t, agent, first, "completed").Want(rig.Args{"result.id": 1})
	jobsAwait(t, agent, revoked, "failed").Want(rig.Args{"result.reason": "tool_not_offered"})
	node.Record(rig.Args{"tool": "create_post", "outcome": "refused", "reason": "job_stopped"})
	rig.Equal(t, "posts", jobsTitled(site, "Never"), 0)
}

func TestJobsOfADeadNodeFailOnAnother(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("hold", jobsHold))
	config := rig.Config{App: "secret a-secret-that-the-nodes-share\nstore redis " + redistest.Start(t).URL, Options: allowAll + "\nrate_limit off"}
	one, two := site.Serve(config), site.Serve(config)
	agent := one.As(site.Editor, "read", "write")
	elsewhere := agent.Via(two)
	jobsAwait(t, elsewhere, jobsStart(agent, "get_post", firstPost), "completed").Want(rig.Args{"result.title": "Hello world!"})

	site.PHP(`add_option('hold', 1);`)
	for range 2 {
		jobsAwait(t, elsewhere, jobsStart(agent, "get_post", firstPost), "running")
	}
	waiting := jobsStart(agent, "create_post", rig.Args{"title": "Never"})
	one.Kill()
	site.PHP(`delete_option('hold');`)
	one.Start()
	rig.Contains(t, jobsAwait(t, elsewhere, waiting, "failed").Str("error"), "Outcome unknown")
	rig.Equal(t, "posts", jobsTitled(site, "Never"), 0)
}

func TestJobsStopAtARevocation(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("hold", jobsHold))
	node := site.Gateway(allowAll)
	token := node.Token(site.Editor, "--tiers", "read,write")
	agent, draft := node.Client().Bearer(token.Token), site.AddPost(rig.Args{"post_title": "Before", "post_status": "draft"})
	site.PHP(`add_option('hold', 1);`)
	jobsAwait(t, agent, jobsStart(agent, "update_post", rig.Args{"id": draft, "title": "Never"}), "running")
	jobsAwait(t, agent, jobsStart(agent, "get_post", firstPost), "running")
	jobsStart(agent, "create_post", rig.Args{"title": "Never"})

	node.Wpmcp("connection", "revoke", token.ID).OK()
	// A waiting job is refused at its next beat, or else as its turn comes.
	node.Record(rig.Args{"tool": "create_post", "connection": token.ID, "outcome": "refused", "detail": "job"})
	site.PHP(`delete_option('hold');`)
	node.Record(rig.Args{"tool": "update_post", "connection": token.ID, "detail": "job"})
	rig.Equal(t, "posts", jobsTitled(site, "Never"), 0)
}

func TestJobsStopAtAPause(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("hold", jobsHold))
	node := site.Gateway(allowAll)
	agent := node.As(site.Editor, "read", "write")
	draft := site.AddPost(rig.Args{"post_title": "Before", "post_status": "draft"})
	site.PHP(`add_option('hold', 1);`)
	id := jobsStart(agent, "update_post", rig.Args{"id": draft, "title": "After"})
	jobsAwait(t, agent, id, "running")

	node.Wpmcp("pause", "--writes").OK()
	agent.TryCall("job_start", rig.Args{"tool": "create_post", "arguments": rig.Args{"title": "x"}}).Expect(http.StatusServiceUnavailable, "paused")
	site.PHP(`delete_option('hold');`)
	jobsAwait(t, agent, id, "failed").Want(rig.Args{"result.reason": "writes_paused"})
	jobsAwait(t, agent, jobsStart(agent, "get_post", rig.Args{"id": draft}), "completed").Want(rig.Args{"result.title": "Before"})
}
