package integration

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

// distinctText is about size bytes of paragraphs, of which no two are alike.
func distinctText(seed string, size int) string {
	var text strings.Builder
	for i := 0; text.Len() < size; i++ {
		fmt.Fprintf(&text, "<p>Line %d: %x</p>\n", i, sha256.Sum256(fmt.Append(nil, seed, i)))
	}
	return text.String()
}

func storedContent(site *rig.Site, id int) string {
	return site.PHP(`return hash('sha256', get_post($args[0])->post_content);`, id).Str("")
}

func digestOf(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

func TestSmallEditsOfALargePostKeepLittleAndUndo(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	// The budget could not hold one whole copy.
	node := site.Serve(rig.Config{App: "site_storage 1MiB", Options: allowAll})
	agent := node.As(site.Editor, "read", "write")
	content := distinctText("Größe", 600<<10)
	id := agent.Call("create_post", rig.Args{"title": "Large", "content": content}).Int("id")
	var changes []string
	for i := range 4 {
		line := fmt.Sprintf("Line %d:", 1000+i)
		changes = append(changes, agent.Call("replace_text", rig.Args{"id": id, "old_text": line, "new_text": line + "ü"}).Str("change_id"))
	}
	shown := agent.Call("list_changes", rig.Args{"change_id": changes[1]}).Want(rig.Args{"items.0.fields.*.field": []string{"content"}})
	rig.Contains(t, shown.Str("items.0.fields.0.before"), "Line 1001: ")
	rig.Contains(t, shown.Str("items.0.fields.0.after"), "Line 1001:ü")

	agent.CallError("undo_change", rig.Args{"change_id": changes[0]}, `"edited_since"`)
	edited, undo := storedContent(site, id), agent.Call("undo_change", rig.Args{"change_id": changes[3]}).Str("change_id")
	agent.CallError("undo_change", rig.Args{"change_id": changes[3]}, `"already_undone"`)
	agent.Call("undo_change", rig.Args{"change_id": undo})
	rig.Equal(t, "the content after the undo's undo", storedContent(site, id), edited)
	for i := range changes {
		agent.Call("undo_change", rig.Args{"change_id": changes[len(changes)-1-i]})
	}
	rig.Equal(t, "the content after all undos", storedContent(site, id), digestOf(content))

	// Proposals and other things than posts take the same way.
	long := distinctText("long", 20<<10)
	proposed := strings.Replace(long, "Line 70:", "Row 70:", 1)
	agent.Call("update_post", rig.Args{"id": 1, "content": long, "version": agent.Call("get_post", firstPost).Str("version")})
	undo = agent.Call("replace_text", rig.Args{"id": 1, "old_text": "Line 70:", "new_text": "Row 70:"}).Str("change_id")
	agent.Call("undo_change", rig.Args{"change_id": undo})
	rig.Equal(t, "the proposal", digestOf(agent.Call("get_post", firstPost).Str("content")), digestOf(long))

	admin, plain := node.As(site.Admin, "read", "write", "publish"), strings.NewReplacer("<p>", "", "</p>", ".")
	admin.Call("update_term", rig.Args{"taxonomy": "category", "id": 1, "description": plain.Replace(long)})
	undo = admin.Call("update_term", rig.Args{"taxonomy": "category", "id": 1, "description": plain.Replace(proposed)}).Str("change_id")
	admin.Call("undo_change", rig.Args{"change_id": undo})
	rig.Equal(t, "the description", site.PHP(`return hash('sha256', trim(get_term(1)->description));`).Str(""), digestOf(strings.TrimSpace(plain.Replace(long))))
}

func TestAFullSiteRefusesChangesAndNothingThatTheOperatorNeeds(t *testing.T) {
	t.Parallel()
	for _, backend := range []string{"embedded", "redis"} {
		t.Run(backend, func(t *testing.T) {
			t.Parallel()
			site := rig.NewSite(t)
			config := rig.Config{App: "site_storage 1MiB", Options: allowAll + "\nrequire_approval publish"}
			if backend == "redis" {
				config.App += "\nstore redis " + redistest.Start(t).URL + "\nsecret shared-by-two-nodes"
			}
			node := site.Serve(config)
			other := node
			if backend == "redis" {
				other = site.Serve(config)
			}
			fullSiteStory(t, site, config, node, other)
		})
	}
}

func fullSiteStory(t *testing.T, site *rig.Site, config rig.Config, node, other *rig.Node) {
	const full = `"storage_full"`
	token := node.Token(site.Editor, "--tiers", "read,write")
	agent, publisher := node.Client().Bearer(token.Token), node.As(site.Editor, "read", "write", "publish")
	first := agent.Call("create_post", rig.Args{"title": "First"})
	agent.Call("update_post", rig.Args{"id": 1, "title": "Proposed"}).Want(rig.Args{"proposal": true})
	approval := rig.ParseJSON(t, publisher.CallError("create_post", rig.Args{"title": "Live", "status": "publish"}, "approval_required")).Str("approval_id")

	meta := rig.Args{}
	for i := range 1000 {
		meta[fmt.Sprint("unknown_", i)] = strings.Repeat("x", 150)
	}
	noisy := rig.Args{"title": "Noisy", "meta": meta, "idempotency_key": "once"}
	made := agent.Call("create_post", noisy)
	agent.Via(other).Call("create_post", noisy).Want(rig.Args{"id": made.Int("id"), "change_id": made.Str("change_id")})
	if kept := metricsOf(node)["site_storage_used_bytes"]; kept > 100<<10 {
		t.Errorf("four calls keep %.0f bytes", kept)
	}

	// Each rewrite keeps both of its texts.
	id, content, last := agent.Call("create_post", rig.Args{"title": "Rewritten"}).Int("id"), "", ""
	for i := 0; ; i++ {
		if i > 100 {
			t.Fatal("the site never filled up")
		}
		next := distinctText(fmt.Sprint(i), 40<<10)
		args := rig.Args{"id": id, "content": next, "version": agent.Call("get_post", rig.Args{"id": id}).Str("version")}
		text, refused := agent.Via([]*rig.Node{node, other}[i%2]).TryCall("update_post", args).ToolResult()
		if refused {
			rig.Contains(t, text, full)
			break
		}
		content, last = next, rig.ParseJSON(t, text).Str("change_id")
	}
	rig.Equal(t, "the content after the refusal", storedContent(site, id), digestOf(content))
	other.As(site.Author, "read", "write").Call("create_post", rig.Args{"title": "Another user's", "content": distinctText("author", 40<<10)})

	// With no room at all, what was kept stays, and only what would add to it is refused.
	config.App = strings.Replace(config.App, "1MiB", "1KiB", 1)
	node.Reload(config)
	posts := func() int {
		return site.PHP(`return (int) $GLOBALS['wpdb']->get_var("SELECT COUNT(*) FROM {$GLOBALS['wpdb']->posts}");`).Int("")
	}
	before := posts()
	agent.CallError("create_post", rig.Args{"title": "Refused"}, full)
	agent.CallError("create_post", rig.Args{"title": "Refused", "idempotency_key": "twice"}, full)
	agent.CallError("update_post", rig.Args{"id": 1, "title": "Proposed again"}, full)
	agent.CallError("job_start", rig.Args{"tool": "get_post", "arguments": firstPost}, full)
	publisher.CallError("create_post", rig.Args{"title": "Also live", "status": "publish"}, full)
	node.Record(rig.Args{"tool": "job_start", "outcome": "refused", "reason": "storage_full"})
	rig.Equal(t, "posts", posts(), before)
	agent.Call("get_post", firstPost).Want(rig.Args{"title": "Proposed"})
	agent.Call("list_changes", rig.Args{"target": "post:1"}).Want(rig.Args{"total": 0})
	agent.Call("list_changes", rig.Args{"target": "proposal:1"}).Want(rig.Args{"total": 1})

	total := agent.Call("list_changes", nil).Int("total")
	undo := agent.Call("undo_change", rig.Args{"change_id": last}).Str("change_id")
	agent.Call("undo_change", rig.Args{"change_id": undo})
	rig.Equal(t, "the content after the undo's undo", storedContent(site, id), digestOf(content))
	agent.Call("undo_change", rig.Args{"change_id": first.Str("change_id")}).Want(rig.Args{"status": "trash"})
	agent.Call("list_changes", nil).Want(rig.Args{"total": total})

	node.Wpmcp("approval", "deny", approval).OK()
	node.As(site.Admin).Call("get_post", firstPost)
	node.Wpmcp("pause").OK()
	agent.Via(other).RPC("ping", nil).Expect(http.StatusServiceUnavailable, "paused")
	node.Wpmcp("resume").OK()
	node.Wpmcp("connection", "revoke", token.ID).OK()
	agent.Via(other).RPC("ping", nil).Expect(http.StatusUnauthorized, "revoked")
	visitDoctor(t, node, rig.User{}).says("site_storage", "warning", fmt.Sprint("user with the id ", site.Editor.ID))
}
