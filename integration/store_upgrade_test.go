package integration

import (
	"fmt"
	"testing"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// The first release wrote this store too. When a test here fails, mend the code, and never the store.
const workFolder = "testdata/store-format-1-work"

// pastCall is a call that the first release made, or held back for approval.
type pastCall struct {
	As         string   `json:"as"`
	Tool       string   `json:"tool"`
	Arguments  rig.Args `json:"arguments"`
	ChangeID   string   `json:"change_id"`
	ApprovalID string   `json:"approval_id"`
}

type workFacts struct {
	Tokens    map[string]string `json:"tokens"`
	Changes   []pastCall        `json:"changes"`
	Approved  []pastCall        `json:"approved"`
	Waiting   pastCall          `json:"waiting"`
	Overtaken pastCall          `json:"overtaken"` // approved, and the test edits its target
	Proposed  int               `json:"proposed"`
	Trashed   int               `json:"trashed"`
	Comments  []int             `json:"comments"` // of Trashed: one approved, one held
}

func TestWorkBegunOnTheFirstReleaseGoesOn(t *testing.T) {
	onEachFixtureStore(t, workFolder, workGoesOn)
}

func workGoesOn(t *testing.T, store string, fill func(*rig.Node)) {
	t.Helper()
	var facts workFacts
	rig.Equal(t, "decoding the facts", json.Unmarshal([]byte(fixtureFile(t, workFolder, "facts.json")), &facts), nil)
	site := fixtureSite(t, workFolder)
	node := site.Serve(fixtureConfig(site, store, "require_approval write publish dangerous"))
	fill(node)
	as := func(who string) rig.Client {
		return node.Client().AcrossReloads().Header("Host", fixtureHost).Bearer(facts.Tokens[who])
	}
	stored := func(id int) rig.JSON { return site.PHP(`return get_post($args[0]);`, id) }
	target := func(call pastCall) int { return int(call.Arguments["id"].(float64)) }

	for _, call := range facts.Approved {
		if text, failed := as(call.As).TryCall(call.Tool, call.Arguments).ToolResult(); failed {
			t.Errorf("%s %v was approved, and gives %s", call.Tool, call.Arguments, text)
		}
	}
	waiting, overtaken := facts.Waiting, facts.Overtaken
	as(waiting.As).CallError(waiting.Tool, waiting.Arguments, "approval_required", waiting.ApprovalID)
	node.Wpmcp("approval", "approve", waiting.ApprovalID).OK()
	as(waiting.As).Call(waiting.Tool, waiting.Arguments)
	stored(target(waiting)).Want(rig.Args{"post_status": "publish"})
	site.PHP(`return wp_update_post(['ID' => $args[0], 'post_content' => 'Not what was approved']);`, target(overtaken))
	as(overtaken.As).CallError(overtaken.Tool, overtaken.Arguments, "approval_required", "new approval")

	node.Reload(fixtureConfig(site, store, ""))
	// The approved call has changed the same setting since.
	site.PHP(`return update_option('blogdescription', 'Tagline undo');`)
	for _, call := range facts.Changes {
		if text, failed := as(call.As).TryCall("undo_change", rig.Args{"change_id": call.ChangeID, "confirm": true}).ToolResult(); failed {
			t.Errorf("the undo of %s %v gives %s", call.Tool, call.Arguments, text)
		} else if call.Tool == "replace_text" || call.Tool == "update_post" {
			post := as(call.As).Call("get_post", rig.Args{"id": target(call)}).Want(rig.Args{"title": "Old title"})
			rig.Contains(t, post.Str("content"), "Old text, café")
		}
	}

	owner := consoleSignIn(t, node, site.AddUser("owner", "administrator"))
	rig.Contains(t, owner.get(consoleFind(t, owner.get("/approvals"), fmt.Sprintf(`(/proposals/%d-\d+)`, facts.Proposed))), "Proposed")
	as("editor").Call("replace_text", rig.Args{"id": facts.Proposed, "old_text": "Proposed text", "new_text": "Proposed again"}).Want(rig.Args{"proposal": true, "autosave": true})
	rig.Contains(t, site.PHP(`return wp_get_post_autosave($args[0])->post_content;`, facts.Proposed).Str(""), "Proposed again, café")
	rig.Contains(t, stored(facts.Proposed).Str("post_content"), "Old text")

	as("admin").Call("restore_post", rig.Args{"id": facts.Trashed}).Want(rig.Args{"status": "private"})
	rig.Equal(t, "the comments", site.PHP(`return array_map('wp_get_comment_status', $args[0]);`, facts.Comments).Strs(""), []string{"approved", "unapproved"})
	node.Wpmcp("audit", "verify").OK()
}
