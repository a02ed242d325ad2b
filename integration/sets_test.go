package integration

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

func setsPosts(site *rig.Site, n int) []int {
	return site.PHP(`return array_map(fn ($i) => wp_insert_post(['post_title' => "Post $i", 'post_content' => '<p>Call 555 0100.</p>', 'post_status' => 'publish']), range(1, $args[0]));`, n).Ints("")
}

func setsCount(site *rig.Site, text string) int {
	return site.PHP(`global $wpdb; return (int) $wpdb->get_var($wpdb->prepare("SELECT COUNT(*) FROM $wpdb->posts WHERE post_type = 'post' AND post_content LIKE %s", "%$args[0]%"));`, text).Int("")
}

func setsStage(agent rig.Client, tool string, arguments ...rig.Args) rig.JSON {
	var steps []rig.Args
	for _, one := range arguments {
		steps = append(steps, rig.Args{"tool": tool, "arguments": one})
	}
	return agent.Call("stage_changes", rig.Args{"title": "A job", "steps": steps}).Want(rig.Args{"problems": []string{}})
}

func setsApply(t *testing.T, agent rig.Client, staged rig.JSON) rig.JSON {
	t.Helper()
	return agent.Finish("apply_changes", rig.Args{"set_id": staged.Str("set_id")})
}

func setsUndo(t *testing.T, agent rig.Client, staged rig.JSON) rig.JSON {
	t.Helper()
	return agent.Finish("undo_change", rig.Args{"change_id": staged.Str("set_id")})
}

func setsWrites(requests []rig.Request) (routes []string) {
	for _, r := range requests {
		if r.Method == http.MethodPost {
			routes = append(routes, r.Route)
		}
	}
	return routes
}

func TestChangeSetsGoInBatchesAndComeBack(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version)
		node := site.Gateway(allowAll)
		agent, ids := node.As(site.Editor, "read", "write", "publish"), setsPosts(site, 30)
		const batch = "/batch/v1"

		var staged rig.JSON
		sent := site.During(func() {
			staged = agent.Call("stage_changes", rig.Args{"title": "New number", "replace": rig.Args{"old_text": "555 0100", "new_text": "555 0199"}})
			setsApply(t, agent, staged.Want(rig.Args{"changes": 30, "needs": []string{"write", "publish"}})).Want(rig.Args{"applied": 30})
		})
		rig.Equal(t, "the writes", setsWrites(sent), []string{batch, batch})
		site.Get("/post-30/").Expect(http.StatusOK, "555 0199")
		sent = site.During(func() { setsUndo(t, agent, staged).Want(rig.Args{"undone": 30}) })
		rig.Equal(t, "the undo's writes, and the posts", []any{setsWrites(sent), setsCount(site, "555 0100")}, []any{[]string{batch, batch}, 30})

		// A new term is made once, and several steps on one post add up.
		sent = site.During(func() {
			setsApply(t, agent, setsStage(agent, "update_post", rig.Args{"ids": ids, "categories": []string{"Filed"}}, rig.Args{"id": ids[0], "excerpt": "Short"})).Want(rig.Args{"applied": 30})
		})
		rig.Equal(t, "the writes", setsWrites(sent), []string{"/wp/v2/categories", batch, batch})
		rig.Equal(t, "the posts filed", site.PHP(`return get_term_by('name', 'Filed', 'category')->count;`).Int(""), 30)
		storedPost(site, ids[0]).Want(rig.Args{"post_excerpt": "Short"})

		site.SetPlugin("meta", `foreach (['source', 'stars'] as $key) register_meta('post', $key, ['show_in_rest' => true, 'single' => true]);`)
		staged = setsStage(agent, "update_post", rig.Args{"id": ids[0], "meta": rig.Args{"source": "Radio"}}, rig.Args{"id": ids[0], "meta": rig.Args{"stars": "4"}})
		setsApply(t, agent, staged).Want(rig.Args{"applied": 1})
		meta := func() []string {
			return site.PHP(`return [get_post_meta($args[0], 'source', true), get_post_meta($args[0], 'stars', true)];`, ids[0]).Strs("")
		}
		rig.Equal(t, "the meta of two steps", meta(), []string{"Radio", "4"})
		setsUndo(t, agent, staged)
		rig.Equal(t, "the meta after the undo", meta(), []string{"", ""})

		// Comments take no batch, nor does a trashing or a creation; and an edit before a trashing is a change of its own.
		comments := []int{catalogueAddComment(site, rig.Args{"comment_approved": 0}), catalogueAddComment(site, rig.Args{"comment_approved": 0})}
		staged = node.As(site.Editor, "read", "write").Call("stage_changes", rig.Args{"title": "Tidy", "steps": []rig.Args{
			{"tool": "moderate_comment", "arguments": rig.Args{"ids": comments, "status": "approved"}},
			{"tool": "update_post", "arguments": rig.Args{"id": ids[1], "title": "Gone"}}, {"tool": "trash_post", "arguments": rig.Args{"id": ids[1]}},
			{"tool": "create_post", "arguments": rig.Args{"title": "Made", "status": "publish"}},
		}}).Want(rig.Args{"changes": 5})
		rig.Contains(t, node.Wpmcp("change", "list", staged.Str("set_id")).OK().Stdout, "Tidy", "Gone", "pending")
		node.WpmcpInput(site.Author.AppPassword, "change", "apply", staged.Str("set_id"), "--user", site.Author.Login).Fails("no change set")
		rig.Contains(t, node.WpmcpInput(site.Admin.AppPassword, "change", "apply", staged.Str("set_id"), "--user", site.Admin.Login).OK().Stdout, "5 applied")
		site.Get("/made/").Expect(http.StatusOK)
		storedPost(site, ids[1]).Want(rig.Args{"post_status": "trash"})
		rig.Equal(t, "the comment", site.PHP(`return wp_get_comment_status($args[0]);`, comments[1]).Str(""), "approved")
		rig.Contains(t, node.WpmcpInput(site.Editor.AppPassword, "change", "undo", staged.Str("set_id"), "--user", site.Editor.Login).OK().Stdout, "5 undone")
		site.Get("/made/").Expect(http.StatusNotFound)
		site.Get("/post-2/").Expect(http.StatusOK, "Post 2")

		// A deletion does not overtake the edits before it.
		filed := site.PHP(`return get_term_by('name', 'Filed', 'category')->term_id;`).Int("")
		owner := node.As(site.Admin, "read", "write", "publish", "dangerous")
		setsApply(t, owner, owner.Call("stage_changes", rig.Args{"title": "Refile", "steps": []rig.Args{
			{"tool": "update_post", "arguments": rig.Args{"ids": ids[:2], "categories": []string{"Refiled"}}},
			{"tool": "delete_term", "arguments": rig.Args{"id": filed, "taxonomy": "category", "confirm": true}},
		}})).Want(rig.Args{"applied": 3})
		rig.Equal(t, "the posts refiled", site.PHP(`return get_term_by('name', 'Refiled', 'category')->count;`).Int(""), 2)

		page := site.PHP(`return wp_insert_post(['post_type' => 'page', 'post_title' => 'Old', 'post_status' => 'publish']);`).Int("")
		moved := setsApply(t, agent, setsStage(agent, "update_post", rig.Args{"id": page, "slug": "moved"}, rig.Args{"id": page, "title": "Moved"}))
		rig.Contains(t, moved.Str("warnings.0"), "/moved/", "404")

		site.SetPlugin("firewall", `if (($_GET['rest_route'] ?? '') === '/batch/v1') { http_response_code(403); exit('<h1>Blocked</h1>'); }`)
		setsApply(t, agent, setsStage(agent, "replace_text", rig.Args{"ids": ids[:3], "old_text": "Call", "new_text": "Ring"})).Want(rig.Args{"applied": 3})
		rig.Equal(t, "the posts changed without batches", setsCount(site, "Ring"), 3)
	})
}

func TestAChangeSetSurvivesItsNodeAndIsRolledBack(t *testing.T) {
	t.Parallel()
	// PHP stops at the third save of the second batch, and dies there with the node.
	site := rig.NewSite(t, rig.Plugin("stall", `add_filter('rest_pre_insert_post', function ($post) {
		$file = WP_CONTENT_DIR . '/stall';
		if (@file_get_contents($file) === (string) ($post->ID ?? 0) && rename($file, "$file-taken")) {
			for ($i = 0; $i < 2400 && file_exists("$file-taken"); $i++) { usleep(50000); clearstatcache(); }
			exit;
		}
		return $post;
	});`))
	nodes := redisFleet(site, redistest.Start(t).URL, allowAll)
	token, ids := nodes[0].Token(site.Editor, "--tiers", "read,write,publish"), setsPosts(site, 30)
	agent := nodes[0].Client().Bearer(token.Token)
	staged := setsStage(agent, "replace_text", rig.Args{"ids": ids, "old_text": "0100", "new_text": "0100!"})
	file := filepath.Join(site.Content(), "stall")
	rig.Equal(t, "asking PHP to stall", os.WriteFile(file, fmt.Append(nil, ids[27]), 0o644), nil)
	request := agent.CallRequest("apply_changes", rig.Args{"set_id": staged.Str("set_id")})
	go func() { _, _ = agent.Try(request) }()
	rig.Eventually(t, "the second batch", func() bool { _, err := os.Stat(file + "-taken"); return err == nil })
	nodes[0].Kill()
	rig.Equal(t, "ending PHP", os.Remove(file+"-taken"), nil)

	agent = agent.Via(nodes[1])
	sent := site.During(func() {
		setsApply(t, agent, staged).Want(rig.Args{"applied": 30, "unknown": []string{}, "conflicts": []string{}})
	})
	rig.Equal(t, "changed, changed twice, and the writes", []int{setsCount(site, "0100!"), setsCount(site, "0100!!"), len(setsWrites(sent))}, []int{30, 0, 1})

	site.PHP(`wp_update_post(['ID' => $args[0], 'post_content' => 'A person wrote this.']);`, ids[0])
	nodes[1].Wpmcp("connection", "revoke", token.ID).OK()
	nodes[1].Wpmcp("pause").OK()
	rollback := []string{"rollback", "--connection", token.ID, "--since", "1h", "--user", site.Admin.Login}
	rig.Contains(t, nodes[1].WpmcpInput(site.Admin.AppPassword, append(slices.Clone(rollback), "--dry-run")...).OK().Stdout, "Would be undone: 29", "Would be kept (1)")
	rig.Equal(t, "posts after the dry run", setsCount(site, "0100!"), 29)
	rig.Contains(t, nodes[1].WpmcpInput(site.Admin.AppPassword, rollback...).OK().Stdout, "Undone: 29", fmt.Sprint("post:", ids[0]))
	rig.Equal(t, "changed, and the person's", []int{setsCount(site, "0100!"), setsCount(site, "A person")}, []int{0, 1})
}
