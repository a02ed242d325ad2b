package integration

import (
	"fmt"
	"strings"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestAPreviewLeavesNoAgentsTextInTheAutosave(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		// A type without custom fields has no footnotes.
		site := rig.NewSite(t, version, rig.Plugin("recipes", `add_action('init', fn () =>
			register_post_type('recipe', ['public' => true, 'show_in_rest' => true, 'supports' => ['title', 'editor']]));
			add_filter('option_show_avatars', '__return_false');`))
		node, b := site.Gateway(allowAll), rig.NewBrowser(t)
		b.Open(site.URL + "/mcp/console")
		consoleEnter(b, site.Admin)
		live := consoleParagraphs("Bake for nine minutes.")
		id := site.AddPost(rig.Args{"post_type": "recipe", "post_title": "Scones", "post_date": "2020-01-01 00:00:00", "post_content": live})
		site.PHP(`flush_rewrite_rules(); return true;`)
		autosave := func() string {
			return site.PHP(`return wp_get_post_autosave($args[0], $args[1])->post_content ?? $args[2];`, id, site.Admin.ID, live).Str("")
		}
		agent, edit := node.As(site.Admin, "read", "write"), rig.Args{"id": id, "type": "recipe", "old_text": "nine", "new_text": "ninety"}
		set := agent.Call("stage_changes", rig.Args{"title": "Longer", "steps": []rig.Args{{"tool": "replace_text", "arguments": edit}}}).Str("review_url")
		preview := func() (warned bool) {
			b.Open(set)
			rig.Contains(t, consolePreview(t, b, "#change-1 .links a"), "ninety minutes")
			return rig.Ask(b, chromedp.Evaluate[bool](`!document.querySelector("#preview-left").hidden`))
		}
		for range 2 {
			rig.Equal(t, "the warning and the autosave", []any{preview(), strings.TrimSuffix(autosave(), "\ufeff")}, []any{false, live})
		}

		site.SetPlugin("stuck", `add_filter('rest_pre_dispatch', fn ($result, $server, $request) =>
			str_contains($request->get_body(), 'nine minutes') ? new WP_Error('stuck', 'No.', ['status' => 500]) : $result, 10, 3);`)
		rig.Equal(t, "the warning when WordPress does not take the live text back", preview(), true)
		consoleLook(t, b, "preview-left")
		site.SetPlugin("stuck", "")
		rig.Equal(t, "the warning and the autosave after a retry", []any{preview(), strings.TrimSuffix(autosave(), "\ufeff")}, []any{false, live})

		// What the preview left is no unsaved work, so a proposal takes its place, and goes the same way.
		agent.Call("replace_text", edit).Want(rig.Args{"autosave": true})
		proposal := fmt.Sprintf("%s/mcp/console/proposals/%d-%d", site.URL, id, site.Admin.ID)
		b.Open(proposal)
		rig.Contains(t, consolePreview(t, b, ".links a")+autosave(), "ninety minutes.</p>")
		b.Open(proposal)
		b.Follow("[value=discard]")
		rig.Equal(t, "the notice and the autosave", []string{b.Text("#notice"), strings.TrimSuffix(autosave(), "\ufeff")}, []string{"The proposal is discarded.", live})

		// So does one that its agent undoes. WordPress 6.1 can drop the autosave altogether.
		undone := agent.Call("undo_change", rig.Args{"change_id": agent.Call("replace_text", edit).Want(rig.Args{"autosave": true}).Str("change_id")})
		undone.Want(rig.Args{"autosave": false})
		rig.Equal(t, "the autosave after an undo", autosave(), live+map[bool]string{false: "\ufeff"}[version == rig.Oldest])
		agent.Call("replace_text", edit).Want(rig.Args{"autosave": true})
	})
}
