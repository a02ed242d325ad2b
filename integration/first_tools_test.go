package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestFirstTools(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version)
		node := site.Gateway("allow pii write publish", "trusted_ips 127.0.0.1")
		drafter, admin := node.As(site.Editor, "read", "write"), node.Basic(site.Admin)

		info := drafter.Call("site_info", nil).Want(rig.Args{
			"site.name": "Test Site", "site.url": site.URL, "user.id": site.Editor.ID, "user.roles": []string{"editor"}, "tiers": []string{"read", "write"},
		})
		rig.Contains(t, info.Get("post_types").String(), `"post"`, `"page"`)
		rig.Contains(t, info.Get("limits").String(), "120 calls")
		rig.Contains(t, info.Get("withheld").String(), "not granted the publish tier", "does not allow the dangerous tier", "list_users")

		const content = "<!-- wp:paragraph {\"className\":\"a\\u0026b\"} -->\n<p>It’s \"5 &lt; 6\" \\o/ [gallery] 🌱</p>\n<!-- /wp:paragraph -->"
		made := drafter.Call("create_post", rig.Args{"title": "Peas & beans", "content": content})
		id := made.Int("id")
		rig.Equal(t, "has change_id", made.Has("change_id"), true)
		drafter.Call("get_post", rig.Args{"id": id}).Want(rig.Args{"id": id, "title": "Peas & beans", "content": content, "status": "draft"})
		site.REST(site.Editor, "GET", fmt.Sprint("/wp/v2/posts/", id, "?context=edit"), nil).JSON().Want(rig.Args{"author": site.Editor.ID, "content.raw": content})

		for _, live := range []rig.Args{{"status": "publish"}, {"status": "Publish"}, {"status": "future", "date": "2099-01-01"}} {
			live["title"] = "Live"
			drafter.CallError("create_post", live, "publish")
		}
		drafter.Call("list_posts", rig.Args{"status": "publish"}).Want(rig.Args{"items.*.id": []int{1}, "total": 1, "page": 1})
		published := admin.Call("create_post", rig.Args{"title": "Live", "status": "publish"}).Int("id")
		site.REST(rig.User{}, "GET", fmt.Sprint("/wp/v2/posts/", published), nil).Expect(http.StatusOK, "Live")

		users := admin.Call("list_users", nil).Want(rig.Args{"total": 5, "page": 1})
		rig.Equal(t, "users", slices.Sorted(slices.Values(users.Ints("items.*.id"))), []int{1, 2, 3, 4, 5})
		rig.Lacks(t, users.String(), site.Editor.Email)

		for _, request := range site.Requests() {
			if strings.HasPrefix(request.Route, "/wp/v2/posts") || request.Route == "/wp/v2/users" {
				if fields := request.Query.Get("_fields"); fields == "" || strings.Contains(fields, "rendered") || strings.Contains(fields, "_links") {
					t.Errorf("%s asks for more than is returned", request.URI)
				}
			}
		}
	})
}

func TestFirstToolsSayWhatWordPressChanged(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("shout", `add_filter('wp_insert_post_data', fn ($post) => ['post_title' => strtoupper($post['post_title'])] + $post);`))
	made := site.Gateway(allowAll).Basic(site.Editor).Call("create_post", rig.Args{"title": "quiet"})
	rig.Contains(t, made.String(), "title", "quiet", "QUIET")
}

func TestFirstToolsKeepAPostsBytes(t *testing.T) {
	t.Parallel()
	// WordPress's own serializer would write each of these otherwise.
	const content = "<!-- wp:paragraph   {\"className\": \"a\\u002db\", \"style\":{}} -->\r\n<p>As  typed</p>\r\n<!-- /wp:core/paragraph -->\n\n"
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version)
		id := site.AddPost(rig.Args{"post_status": "draft"})
		site.PHP(`$wpdb->update($wpdb->posts, ['post_content' => $args[1]], ['ID' => $args[0]]);`, id, content)
		agent := site.Gateway(allowAll).Basic(site.Editor)

		post := agent.Call("get_post", rig.Args{"id": id})
		agent.Call("update_post", rig.Args{"id": id, "title": "Renamed", "content": post.Str("content"), "version": post.Str("version")})
		site.PHP(`return get_post($args[0]);`, id).Want(rig.Args{"post_title": "Renamed", "post_content": content})
	})
}
