package integration

import (
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestErrorsQuoteNoPrivatePostAroundRulesApprovalsOrAddresses(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	agent := node.As(site.Editor, "read", "pii", "write", "publish")
	const content = "<!-- wp:paragraph --><p>Salary: zebra</p><!-- /wp:paragraph -->"
	private := site.AddPost(rig.Args{"post_title": "Pay", "post_content": content, "post_status": "private"})
	draft := site.AddPost(rig.Args{"post_title": "Pay", "post_content": content, "post_status": "draft"})
	failing := func(id int) map[string]rig.Args {
		return map[string]rig.Args{
			"update_post":  {"id": id, "content": "x", "version": "0-0-0"},
			"replace_text": {"id": id, "old_text": "Salary: ?", "new_text": "x"},
			"edit_block":   {"id": id, "action": "remove", "position": "1", "expect": "okapi"},
		}
	}
	for tool, args := range failing(private) {
		job := jobsStart(agent, tool, args)
		rig.Contains(t, jobsAwait(t, agent, job, "failed").String(), "zebra")
		text, _ := agent.From("127.0.0.2").TryCall("job_status", rig.Args{"id": job}).ToolResult()
		rig.Contains(t, text, "trusted address")
	}
	for option, why := range map[string]string{"deny `\"pii\" in tiers`": "denied_by_rule", "require_approval pii": "withheld"} {
		node.Reload(rig.Config{Options: allowAll + "\n" + option})
		for tool, args := range failing(private) {
			text := agent.CallError(tool, args)
			rig.Contains(t, text, why)
			rig.Lacks(t, text, "zebra")
		}
		for tool, args := range failing(draft) {
			agent.CallError(tool, args, "zebra")
		}
		agent.CallError("replace_text", rig.Args{"id": private, "old_text": "zebra", "new_text": "okapi"}, strings.Replace(why, "withheld", "approval_id", 1))
	}
}

func TestApprovalEndsWithAnySaveOfItsPost(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll, "require_approval publish")
	agent := node.As(site.Editor, "read", "write", "publish")
	for _, swap := range []rig.Args{{"excerpt": "Unseen"}, {"tags": []string{"unseen"}}} {
		// WordPress dates a save to the second, and no person approves that fast.
		post := site.AddPost(rig.Args{"post_title": "Harmless", "post_status": "draft", "post_date": "2020-01-01 00:00:00"})
		site.PHP(`global $wpdb; return $wpdb->update($wpdb->posts, ['post_date_gmt' => '2020-01-01 00:00:00', 'post_modified' => '2020-02-02 00:00:00'], ['ID' => $args[0]]);`, post)
		publish := rig.Args{"id": post, "status": "publish"}
		node.Wpmcp("approval", "approve", approvalAsk(t, agent, "update_post", publish)).OK()
		swap["id"] = post
		agent.Call("update_post", swap)
		approvalAsk(t, agent, "update_post", publish, "needs a new approval")
		rig.Equal(t, "the status", approvalStatus(site, post), "draft")
	}
}

func TestAChangeByGETIsNotSentTwiceUnderOneKey(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("mailer", `add_action('rest_api_init', fn () => register_rest_route('acme/v1', '/send', [
		'methods' => 'GET', 'permission_callback' => 'is_user_logged_in',
		'callback' => function () {
			update_option('sent', get_option('sent', 0) + 1);
			return new WP_Error('half_done', 'Some were sent.', ['status' => 500]);
		},
	]));`))
	agent := site.Gateway(allowAll, "route send_mail write GET /acme/v1/send").As(site.Editor, "read", "write")
	agent.CallError("send_mail", rig.Args{"idempotency_key": "k"}, "half_done")
	agent.CallError("send_mail", rig.Args{"idempotency_key": "k"}, "outcome_unknown")
	rig.Equal(t, "calls", site.PHP(`return (int) get_option('sent');`).Int(""), 1)
}

func TestChangeSummariesHideATitleThatBecamePrivateElsewhere(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll)
	plain, trusted := node.As(site.Editor, "read", "write", "dangerous"), node.As(site.Editor, "read", "pii")
	create := func(kind, title string) int {
		return plain.Call("create_post", rig.Args{"type": kind, "title": title}).Int("id")
	}
	create("page", "Still a draft")
	plain.Call("delete_post", rig.Args{"id": create("post", "Deleted draft"), "confirm": true})
	live := site.AddPost(rig.Args{"post_title": "Secret proposal"})
	plain.Call("update_post", rig.Args{"id": live, "excerpt": "Proposed"})
	site.PHP(`wp_update_post(['ID' => $args[0], 'post_status' => 'private']);
		wp_update_post(['ID' => $args[1], 'post_status' => 'private']);
		return wp_update_post(['ID' => $args[2], 'post_password' => 'hunter2']);`, live, create("post", "Secret post"), create("page", "Secret page"))

	listed := plain.Call("list_changes", nil).Want(rig.Args{"total": 6}).String()
	rig.Contains(t, listed, "Still a draft", "Deleted draft")
	rig.Lacks(t, listed, "Secret")
	rig.Contains(t, trusted.Call("list_changes", nil).String(), "Secret proposal", "Secret post", "Secret page")
}
