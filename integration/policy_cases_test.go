package integration

import (
	"maps"
	"net/http"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// realEnding makes a call, and says how it ended as a case would expect it.
func realEnding(t *testing.T, agent rig.Client, tool string, arguments rig.Args) rig.Args {
	t.Helper()
	response := agent.TryCall(tool, arguments).Expect(http.StatusOK)
	if response.JSON().Has("error") {
		return rig.Args{"expect": "refused", "reason": "tool_not_offered"}
	}
	text, failed := response.ToolResult()
	switch result := rig.ParseJSON(t, text); {
	case !failed && result.Matches(rig.Args{"proposal": true}):
		return rig.Args{"expect": "proposed"}
	case !failed:
		return rig.Args{"expect": "allowed"}
	case result.Str("reason") == "approval_required":
		return rig.Args{"expect": "waits"}
	default:
		return rig.Args{"expect": "refused", "reason": result.Str("reason")}
	}
}

// What real calls to real WordPress did is written down as cases, which must then all hold with Caddy stopped.
func TestPolicyTestAgreesWithRealCalls(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll, "tools except delete_post", "require_approval trash_post", "deny `args.title == 'Banned'`")
	var cases []rig.Args
	for _, tiers := range []string{"read", "read,write", "read,pii,write,publish"} {
		agent := node.As(site.Editor, strings.Split(tiers, ",")...)
		for _, target := range []rig.Args{{"status": "publish"}, {"status": "draft", "type": "page"}, {"status": "private"}, {"status": "publish", "password": "a"}} {
			made := site.PHP(`$t = $args[0] + ['type' => 'post', 'password' => ''];
				$post = wp_insert_post(['post_title' => 'Title', 'post_content' => '<p>A</p>', 'post_status' => $t['status'], 'post_type' => $t['type'], 'post_password' => $t['password']]);
				return [$post, wp_insert_attachment(['post_title' => 'File', 'post_mime_type' => 'application/pdf'], 'file.pdf', $post),
					wp_insert_comment(['comment_post_ID' => $post, 'comment_content' => 'Hi', 'comment_approved' => 1])];`, target).Ints("")
			post, file, comment := made[0], made[1], made[2]
			target["content"] = "<p>A</p>"
			for _, call := range []struct {
				tool string
				args rig.Args
			}{
				{"get_post", rig.Args{"id": post}},
				{"get_media", rig.Args{"id": file}},
				{"list_comments", rig.Args{"post": post}},
				{"list_revisions", rig.Args{"id": post}},
				{"replace_text", rig.Args{"id": post, "old_text": "A", "new_text": "<script>a()</script>"}},
				{"update_post", rig.Args{"id": post, "title": "Banned"}},
				{"update_post", rig.Args{"id": post, "title": "New"}},
				{"update_post", rig.Args{"id": post, "comment_status": "closed"}},
				{"update_media", rig.Args{"id": file, "caption": "New"}},
				{"moderate_comment", rig.Args{"id": comment, "status": "spam"}},
				{"trash_post", rig.Args{"id": post}},
				{"delete_post", rig.Args{"id": post, "confirm": true}},
			} {
				one := rig.Args{"name": call.tool + " with " + tiers + " on " + rig.Encode(t, target), "tiers": tiers, "tool": call.tool, "args": call.args, "target": target}
				maps.Copy(one, realEnding(t, agent, call.tool, call.args))
				cases = append(cases, one)
			}
		}
	}
	// A case's roles have the capabilities that WordPress gives them.
	everyTier := []string{"read", "pii", "write", "publish", "dangerous"}
	all := node.As(site.Admin, everyTier...).Tools()
	for role, user := range map[string]rig.User{"contributor": site.Contributor, "author": site.Author, "editor": site.Editor, "administrator": site.Admin} {
		listed := " " + strings.Join(node.As(user, everyTier...).Tools(), " ") + " "
		for _, tool := range all {
			one := rig.Args{"name": tool + " as " + role, "roles": role, "tool": tool, "args": rig.Args{"no_such": 1}, "expect": "failed", "reason": "bad_arguments"}
			if !strings.Contains(listed, " "+tool+" ") {
				one["expect"], one["reason"] = "refused", "missing_capability"
			}
			cases = append(cases, one)
		}
	}
	node.Stop()
	try := func(ip string) rig.Output {
		file := rig.Encode(t, rig.Args{"defaults": rig.Args{"roles": "editor", "ip": ip}, "cases": cases})
		return node.WpmcpInput(file, "policy", "test", "--config", node.Caddyfile(), "-")
	}
	try("127.0.0.1").OK()
	rig.Contains(t, try("198.51.100.1").Fails("differs").Stdout, "-:1: ", "expected allowed", "refused (untrusted_address)", "add this one to `trusted_ips`")
}
