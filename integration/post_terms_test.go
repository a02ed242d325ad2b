package integration

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// addAndRemoveTerms checks add_terms, remove_terms, and a list that includes the terms.
func addAndRemoveTerms(t *testing.T, s contentSite) {
	agent := s.node.As(s.Editor, "read", "write")
	id := s.AddPost(rig.Args{
		"post_status": "draft", "post_name": "filed", "post_excerpt": "Tea &amp; cake", "tags_input": []string{"One", "Two"},
		"post_content": `<a class="x" href="/b?c=1&amp;d">b</a> <a href='https://example.com/'>a</a> <a href="#top">c</a> <a href="/b?c=1&#038;d">b</a>`,
	})
	tags := func() rig.JSON { return s.PHP(`return wp_get_post_tags($args[0]);`, id) }
	change := agent.Call("update_post", rig.Args{"id": id, "add_terms": rig.Args{"tags": []string{"Three", "two"}}, "remove_terms": rig.Args{"post_tag": "one"}})
	rig.Equal(t, "the tags", tags().Strs("*.name"), []string{"Three", "Two"})
	agent.Call("update_post", rig.Args{"id": id, "add_terms": rig.Args{"tags": "Two"}, "remove_terms": rig.Args{"tags": "One"}}).Want(rig.Args{"unchanged": true})
	agent.CallError("update_post", rig.Args{"id": id, "remove_terms": rig.Args{"tags": "Tow"}}, "bad_arguments", "Tow")
	agent.CallError("update_post", rig.Args{"id": id, "add_terms": rig.Args{"tags": "Two"}, "remove_terms": rig.Args{"tag": "two"}}, "bad_arguments", "both")

	list := rig.Args{"status": "draft", "slug": "filed", "include": []string{"Tags", "excerpt", "links", "slug", "title"}}
	s.budget(1, agent, "list_posts", list).Want(rig.Args{
		"items.0.tags": tags().Ints("*.term_id"), "items.0.excerpt": "Tea & cake", "items.0.links": []string{"/b?c=1&d", "https://example.com/"}, "items.0.slug": "filed",
	})
	agent.CallError("list_posts", rig.Args{"include": "password"}, "bad_arguments")
	agent.CallError("list_posts", rig.Args{"include": "lead"}, "pii")

	agent.Call("undo_change", rig.Args{"change_id": change.Str("change_id")})
	rig.Equal(t, "the tags after an undo", tags().Strs("*.name"), []string{"One", "Two"})
}
