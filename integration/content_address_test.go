package integration

import (
	"fmt"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// contentRefused requires that a call fails for the reason, with each of the words.
func contentRefused(t *testing.T, client rig.Client, reason, tool string, args rig.Args, words ...string) {
	t.Helper()
	rig.ParseJSON(t, client.For(t).CallError(tool, args, words...)).Want(rig.Args{"reason": reason})
}

const needsPublish = "tier_not_granted"

func (s contentSite) setPermalinks(structure string) {
	s.PHP(`global $wp_rewrite; $wp_rewrite->set_permalink_structure($args[0]); delete_option('rewrite_rules');`, structure)
}

func TestADraftTakesNoPublicAddress(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		s := newContentSite(t, version)
		writer := s.node.As(s.Editor, "read", "write", "pii", "dangerous")
		s.PHP(promiseAddresses)
		page := func(slug string, parent int) rig.Args {
			return rig.Args{"type": "page", "title": "Page", "slug": slug, "parent": parent}
		}
		refused := func(tool string, args rig.Args, words ...string) {
			t.Helper()
			contentRefused(t, writer, needsPublish, tool, args, words...)
		}

		for _, slug := range []string{"héllo-world", "Hello,  World!", "hello.world", "<b>hello</b>–world", "old-name", "Новости", "soon", "secret", "Sample Page", "2020"} {
			refused("create_post", page(slug, 0))
		}
		// WordPress guesses that /hello/ means /hello-world/, and goes on doing so. A book's address begins with /book/.
		for slug, stored := range map[string]string{"hello": "hello", "Grüne Wiese": "grune-wiese", "dune": "dune", "privacy-policy": "privacy-policy-2"} {
			s.stored(writer.Call("create_post", page(slug, 0)).Int("id")).Want(rig.Args{"post_name": stored})
		}
		rig.Equal(t, "the guess", s.Get("/hello/").Header.Get("Location"), s.URL+"/hello-world/")

		parent := writer.Call("create_post", page("parent", 0)).Int("id")
		child := writer.Call("create_post", page("hello-world", parent)).Int("id")
		refused("update_post", rig.Args{"id": child, "parent": 0})
		refused("delete_post", rig.Args{"id": parent, "confirm": true})
		s.setPermalinks("/blog/%postname%/")
		refused("update_post", rig.Args{"id": parent, "slug": "blog"}, "/blog/hello-world/")
		s.setPermalinks("/%category%/%postname%/")
		refused("create_post", page("uncategorized", 0))
		s.setPermalinks("/index.php/%postname%/")
		refused("create_post", page("old-name", 0))
		s.setPermalinks("")
		writer.Call("create_post", page("unused", 0))
		s.setPermalinks("/%postname%/")

		// The trash frees a slug, and gives it back whatever has become of it.
		for _, status := range []string{"publish", "future"} {
			gone := writer.Call("create_post", rig.Args{"title": "Gone", "slug": "gone-" + status}).Int("id")
			writer.Call("trash_post", rig.Args{"id": gone})
			s.AddPost(rig.Args{"post_name": "gone-" + status, "post_status": status, "post_date": map[string]string{"future": "2090-01-01 00:00:00"}[status]})
			refused("restore_post", rig.Args{"id": gone})
			refused("update_post", rig.Args{"id": gone, "status": "draft", "slug": "other"})
		}

		// A page without a slug gets its first one beside its own siblings.
		live := s.AddPost(rig.Args{"post_type": "page", "post_name": "team", "post_parent": 2})
		unnamed := writer.Call("create_post", rig.Args{"type": "page", "title": "Unnamed", "parent": 2}).Int("id")
		writer.Call("update_post", rig.Args{"id": unnamed, "slug": "team"})
		s.stored(unnamed).Want(rig.Args{"post_name": "team-2"})
		s.Get("/sample-page/team/").Expect(200, fmt.Sprint("page-id-", live))

		for _, upload := range []rig.Args{{"filename": "old-name.png"}, {"filename": "a.png", "title": "Öld Name"}} {
			upload["data"] = cataloguePNG
			writer.Call("upload_media", upload)
			rig.Equal(t, "the old slug's redirect", s.Get("/old-name/").Header.Get("Location"), s.URL+"/new-name/")
		}
		s.Get("/hello-world/").Expect(200)

		s.SetPlugin("spelling", `add_filter('sanitize_title', fn ($title) => str_replace('Привет', 'hello', $title), 5);`)
		refused("create_post", page("Привет world", 0), "/hello-world/")
	})
}
