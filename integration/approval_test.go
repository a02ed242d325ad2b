package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

// approvalAsk makes a call that must wait, and returns its approval_id.
func approvalAsk(t *testing.T, agent rig.Client, tool string, args rig.Args, words ...string) string {
	t.Helper()
	return rig.ParseJSON(t, agent.CallError(tool, args, words...)).Want(rig.Args{"reason": "approval_required"}).Str("approval_id")
}

func approvalStatus(site *rig.Site, id int) string {
	return site.PHP(`return get_post($args[0])->post_status;`, id).Str("")
}

func approvalRetitle(site *rig.Site, id int, title string) {
	site.PHP(`return wp_update_post(['ID' => $args[0], 'post_title' => $args[1]]);`, id, title)
}

func TestApprovalLetsOneCallRunOnce(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Serve(rig.Config{Global: "debug", Options: allowAll + "\nrequire_approval Publish"})
	agent, other := node.As(site.Editor, "read", "write", "publish"), node.As(site.Editor, "read", "write", "publish")
	args := rig.Args{"title": "Opening hours", "status": "publish"}

	agent.Call("create_post", rig.Args{"title": "A draft needs nobody"})
	rig.Contains(t, node.Wpmcp("explain", "create_post", "--args", rig.Encode(t, args), "--ip", "127.0.0.1").String(), "approval")
	refusal := rig.ParseJSON(t, agent.CallError("create_post", args, "repeat the call"))
	id := refusal.Str("approval_id")
	refusal.Want(rig.Args{"approval_url": agent.URL + "/console/approvals/" + id})
	rig.Equal(t, "the id of a repeat", approvalAsk(t, agent, "create_post", rig.Args{"status": "publish", "title": "Opening hours", "idempotency_key": "k"}), id)
	node.Record(rig.Args{"tool": "create_post", "outcome": "refused", "reason": "approval_required"})
	rig.Eventually(t, "the event", func() bool { return strings.Count(node.Log(), `"name":"wpmcp_approval_requested"`) == 1 })
	node.Logged(`"approval_url":"` + refusal.Str("approval_url"))
	node.Wpmcp("approval", "list", "--json").JSON().Want(rig.Args{"*.id": []string{id}, "0.user": site.Editor.Login, "0.tool": "create_post", "0.state": "waiting"})
	rig.Contains(t, node.Wpmcp("approval", "list", id).OK().Stdout, "+ title: Opening hours")
	rig.Equal(t, "posts", jobsTitled(site, "Opening hours"), 0)

	node.Restart()
	node.Wpmcp("approval", "approve", " "+strings.ToUpper(id)).OK()
	node.Record(rig.Args{"event": "admin", "tool": "approval_approve", "target": "approval:" + id, "outcome": "ok"})
	approvalAsk(t, other, "create_post", args)
	approvalAsk(t, agent, "create_post", rig.Args{"title": "Opening hours!", "status": "publish"})
	// Refusals by policy, a pause and a rehearsal all leave the approval unspent.
	agent.From("127.0.0.2").CallError("create_post", args, "trusted address")
	connection := node.Wpmcp("approval", "list", id, "--json").JSON().Str("0.connection")
	rig.Contains(t, node.Wpmcp("explain", "create_post", "--args", rig.Encode(t, args), "--ip", "127.0.0.1", "--connection", connection).String(), "would spend approval "+id)
	node.Wpmcp("pause", "--writes").OK()
	agent.TryCall("create_post", args).Expect(503)
	node.Wpmcp("resume").OK()
	rig.Equal(t, "posts", jobsTitled(site, "Opening hours"), 0)

	rig.Equal(t, "the status", approvalStatus(site, agent.Call("create_post", args).Int("id")), "publish")
	node.Record(rig.Args{"tool": "create_post", "outcome": "ok", "detail": "approval " + id})
	node.Wpmcp("approval", "approve", id).Fails("used already")
	node.Wpmcp("approval", "deny", approvalAsk(t, agent, "create_post", args)).OK()
	agent.CallError("create_post", args, "approval_denied")
	rig.Equal(t, "posts", jobsTitled(site, "Opening hours"), 1)

	node.Wpmcp("connection", "revoke", "--all").OK()
	rig.Equal(t, "the list", node.Wpmcp("approval", "list", "--json").JSON().String(), "[]")
	node.Wpmcp("approval", "approve", "apr_none").Fails("no request")
}

func TestApprovalIsSpentOnceAndCappedAcrossNodes(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	config := rig.Config{App: "store redis " + redistest.Start(t).URL + "\nsecret a-secret-that-both-nodes-share-0123456789", Options: allowAll + "\nrequire_approval create_*"}
	first, second := site.Serve(config), site.Serve(config)
	agent := first.As(site.Author, "read", "write")
	flood := func(n int, title func(int) string) (reasons map[string]int) {
		reasons = map[string]int{}
		requests := rig.Times(n, func(i int) *http.Request { return agent.CallRequest("create_post", rig.Args{"title": title(i)}) })
		for _, response := range rig.AtOnce(requests, agent, agent.Via(second)) {
			if text, failed := response.ToolResult(); failed {
				reasons[rig.ParseJSON(t, text).Str("reason")]++
			}
		}
		return reasons
	}
	same := func(int) string { return "Once" }
	rig.Equal(t, "refusals", flood(8, same), map[string]int{"approval_required": 8})
	ids := second.Wpmcp("approval", "list", "--json").JSON().Strs("*.id")
	rig.Equal(t, "requests", len(ids), 1)
	rig.Contains(t, consoleSignIn(t, first, site.Author).with(second.Client()).submit("/approvals/"+ids[0], "decision", "approve"), "Approved.")
	rig.Equal(t, "refusals", flood(8, same), map[string]int{"approval_required": 7})
	rig.Equal(t, "posts", jobsTitled(site, "Once"), 1)
	rig.Equal(t, "refusals", flood(25, func(i int) string { return fmt.Sprint(i) }), map[string]int{"approval_required": 19, "too_many_approvals": 6})
}

func TestApprovalHoldsOnlyForTheTargetThatWasSeen(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway(allowAll, "require_approval publish trash_post get_post")
	agent, editor := node.As(site.Editor, "read", "pii", "write", "publish"), consoleSignIn(t, node, site.Editor)
	seen := func(page string) string { return consoleFind(t, page, `name="seen" value="([^"]*)"`) }

	post := site.AddPost(rig.Args{"post_title": "Harmless", "post_content": "What goes live", "post_status": "draft"})
	publish := rig.Args{"id": post, "status": "publish"}
	id := approvalAsk(t, agent, "update_post", publish)
	first := editor.get("/approvals/" + id)
	rig.Lacks(t, first, "changed since")
	rig.Contains(t, first, "What goes live")
	agent.Call("update_post", rig.Args{"id": post, "title": "Swapped while waiting"})
	rig.Equal(t, "the id of a repeat", approvalAsk(t, agent, "update_post", publish), id)
	node.Wpmcp("approval", "approve", id).Fails("target has changed")
	page := editor.submit("/approvals/"+id, "decision", "approve", "seen", seen(first))
	rig.Contains(t, page, "changed while you were looking", "target has changed since", "Swapped while waiting")
	rig.Contains(t, editor.submit("/approvals/"+id, "decision", "approve", "seen", seen(page)), "Approved.")

	agent.Call("update_post", rig.Args{"id": post, "title": "Swapped after the approval"})
	id = approvalAsk(t, agent, "update_post", publish, "needs a new approval")
	rig.Equal(t, "the status", approvalStatus(site, post), "draft")
	approvalRetitle(site, post, "Edited by a person")
	node.Wpmcp("approval", "approve", id, consoleFind(t, node.Wpmcp("approval", "list", id).Stderr, `(--seen=\S+)`)).OK()
	version := agent.Call("update_post", publish).Str("version")
	rig.Equal(t, "the status", approvalStatus(site, post), "publish")

	rewrite := rig.Args{"id": post, "content": "New text", "version": version}
	id = approvalAsk(t, agent, "update_post", rewrite)
	approvalRetitle(site, post, "Edited again")
	page = editor.submit("/approvals/"+id, "decision", "approve")
	rig.Contains(t, page, "target has changed since", "no longer fits", "New text")
	rig.Lacks(t, page, `value="approve"`)

	// The approval was for a draft, and the post has gone live since.
	post = site.AddPost(rig.Args{"post_title": "Soon live", "post_status": "draft"})
	editor.submit("/approvals/"+approvalAsk(t, agent, "trash_post", rig.Args{"id": post}), "decision", "approve")
	site.PHP(`wp_publish_post($args[0]); return true;`, post)
	approvalAsk(t, agent, "trash_post", rig.Args{"id": post}, "needs a new approval")

	// A read finds out only as it runs that it needs pii.
	private := rig.Args{"id": site.AddPost(rig.Args{"post_title": "Salaries", "post_status": "private"})}
	editor.submit("/approvals/"+approvalAsk(t, agent, "get_post", private), "decision", "approve")
	id = approvalAsk(t, agent, "get_post", private)
	rig.Equal(t, "the id of a repeat", approvalAsk(t, agent, "get_post", private), id)
	rig.Contains(t, editor.submit("/approvals/"+id, "decision", "approve"), ">pii<")
	agent.Call("get_post", private).Want(rig.Args{"title": "Salaries"})
	rig.Lacks(t, agent.CallError("get_post", private, "approval_required"), "Salaries")

	// A job's call waits like any other.
	live := rig.Args{"title": "From a job", "status": "publish"}
	editor.submit("/approvals/"+jobsAwait(t, agent, jobsStart(agent, "create_post", live), "failed").Str("result.approval_id"), "decision", "approve")
	jobsAwait(t, agent, jobsStart(agent, "create_post", live), "completed")
	rig.Equal(t, "posts", jobsTitled(site, "From a job"), 1)
}

func TestApprovalIsForTheRightPeopleAndNoAgent(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	config := rig.Config{Options: allowAll + "\nrequire_approval write"}
	node := site.Serve(config)
	agent, adminsAgent := node.As(site.Author, "read", "write"), node.As(site.Admin, "read", "pii", "write", "publish", "dangerous")
	author, editor, admin := consoleSignIn(t, node, site.Author), consoleSignIn(t, node, site.Editor), consoleSignIn(t, node, site.Admin)
	args := rig.Args{"title": "The author's own"}
	id := approvalAsk(t, agent, "create_post", args)
	page := "/approvals/" + id

	node.Basic(site.Admin).RPC("tools/list", nil).Expect(401, "door_closed")
	for _, client := range []rig.Client{agent, adminsAgent, node.Basic(site.Admin)} {
		rig.Lacks(t, client.Get("/mcp/console"+page).Expect(200, "Sign in").Body, "own")
		client.Send("POST", "/mcp/console"+page, "decision=approve&key="+admin.key).Expect(403)
	}
	rig.Equal(t, "a tool for it", slices.ContainsFunc(adminsAgent.Tools(), func(name string) bool { return strings.Contains(name, "approv") }), false)
	editor.send("GET", page, nil).Expect(404)
	editor.post(page, "decision", "approve")
	editor.post(page, "decision", "deny")
	rig.Lacks(t, editor.get("/approvals"), page)
	rig.Contains(t, admin.get("/approvals"), id)
	rig.Equal(t, "the id of a repeat", approvalAsk(t, agent, "create_post", args), id)

	node.Reload(rig.Config{Options: config.Options + "\napprover admin"})
	rig.Lacks(t, author.get(page), `value="approve"`)
	rig.Contains(t, author.submit(page, "decision", "approve"), "manage_options")
	approvalAsk(t, agent, "create_post", args, "an administrator")
	rig.Contains(t, admin.submit(page, "decision", "approve"), "by "+site.Admin.Login)
	change := "/changes/" + agent.Call("create_post", args).Str("change_id")

	// Whoever may not approve a call may not make it with the undo button either.
	page = consoleFind(t, author.submit(change), `not undone.*administrator.*(/approvals/\w+)`)
	rig.Contains(t, author.get(change), `id="undo"`)
	admin.submit(page, "decision", "approve")
	rig.Contains(t, author.submit(change), "The change is undone")

	node.Reload(rig.Config{Options: config.Options + "\nconsole off"})
	rig.Lacks(t, agent.CallError("create_post", args, "caddy wpmcp approval approve"), "approval_url")

	// Under lockdown the door is open, because its passwords cannot make the one that a sign-in needs.
	node.Reload(rig.Config{Options: config.Options + "\nlockdown"})
	holder := node.Basic(site.Author)
	id = approvalAsk(t, holder, "create_post", args)
	holder.Send("POST", "/?rest_route=/wp/v2/users/me/application-passwords", rig.Args{"name": "Fake"}).Expect(403)
	rig.Contains(t, author.submit("/approvals/"+id, "decision", "approve"), "Approved.")
	holder.Call("create_post", args)
	node.Reload(rig.Config{Options: config.Options + "\nlockdown {\nexcept 127.0.0.2\n}"})
	holder.RPC("tools/list", nil).Expect(401, "door_closed")
}

func TestApprovalOfAPluginsToolShowsNoSecret(t *testing.T) {
	t.Parallel()
	site := pluginsSite(t)
	node := site.Gateway(allowAll, "abilities {\nwrite acme/save-note\n}", "require_approval acme_*")
	agent, admin := node.As(site.Editor, "read", "write"), consoleSignIn(t, node, site.Admin)
	pluginsTools(agent)
	args, page := rig.Args{"name": "Supplier", "text": `{"api_key":"hunter2"}`}, ""
	reached := site.During(func() { page = "/approvals/" + approvalAsk(t, agent, "acme_save_note", args) })
	rig.Lacks(t, fmt.Sprint(reached), "save-note")
	rig.Contains(t, admin.get(page), "Supplier", "You do not see all of this call")
	rig.Lacks(t, admin.submit(page, "decision", "approve"), "hunter2")
	agent.Call("acme_save_note", args).Want(rig.Args{"given.name": "Supplier", "as": site.Editor.ID})
	approvalAsk(t, agent, "acme_save_note", args)
	rig.Contains(t, admin.get("/tools"), "acme_save_note", "needs approval")
}
