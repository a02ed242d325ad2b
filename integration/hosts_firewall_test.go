package integration

import (
	"bytes"
	"encoding/base64"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

const firewallBlocks = "<!-- wp:paragraph -->\n<p>Call 555 0100.</p>\n<!-- /wp:paragraph -->"

// firewall answers with a page of refusal where its rule holds.
func firewall(site *rig.Site, refuses func(r *http.Request, body string) bool) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(r.Body)
		if err != nil || refuses(r, string(body)) {
			http.Error(w, "Blocked", http.StatusForbidden)
			return
		}
		r.Body = io.NopCloser(bytes.NewReader(body))
		site.ServeHTTP(w, r)
	}
}

// editorOnly refuses what OWASP CRS 4 does with its exclusions for WordPress: markup, unless the editor would send it there, and a body that is a file.
func editorOnly(r *http.Request, body string) bool {
	editor := r.URL.Path == "/index.php" && strings.HasPrefix(r.URL.Query().Get("rest_route"), "/wp/v2/")
	return strings.Contains(body, "wp:paragraph") && !editor || r.Header.Get("Content-Type") == "application/octet-stream"
}

func firewallContent(site *rig.Site, id int) string {
	return site.PHP(`return get_post($args[0])->post_content;`, id).Str("")
}

func TestFirewallThatPassesTheEditor(t *testing.T) {
	t.Parallel()
	image, _ := base64.StdEncoding.DecodeString(cataloguePNG)
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write(image) }))
	t.Cleanup(files.Close)
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version)
		host := httptest.NewServer(firewall(site, editorOnly))
		t.Cleanup(host.Close)
		// Each use has a gateway that has learnt nothing yet.
		use := func(work func(node *rig.Node, agent rig.Client)) {
			node := site.Gateway(allowAll, "upstream "+host.URL, "fetch_allow 127.0.0.1")
			work(node, node.As(site.Editor, "read", "write", "publish"))
			node.Stop()
		}
		posts := []int{site.AddPost(rig.Args{"post_content": firewallBlocks}), site.AddPost(rig.Args{"post_content": firewallBlocks})}

		use(func(node *rig.Node, _ rig.Client) { visitDoctor(t, node, site.Editor).faults().says("firewall", "ok") })
		use(func(_ *rig.Node, agent rig.Client) {
			agent.Call("create_post", rig.Args{"title": "Once", "content": firewallBlocks})
			rig.Equal(t, "the drafts", site.PHP(`return array_column(get_posts(['title' => 'Once', 'post_status' => 'draft']), 'post_content');`).Strs("*"), []string{firewallBlocks})
		})
		use(func(_ *rig.Node, agent rig.Client) {
			staged := agent.Finish("stage_changes", rig.Args{"title": "Number", "replace": rig.Args{"old_text": "555 0100", "new_text": "555 0199"}})
			agent.Finish("apply_changes", rig.Args{"set_id": staged.Str("set_id")})
			for _, id := range posts {
				rig.Contains(t, firewallContent(site, id), "555 0199")
			}
		})
		for _, upload := range []rig.Args{{"data": cataloguePNG, "alt_text": "A dot"}, {"url": files.URL + "/dot.png", "alt_text": "A dot"}} {
			use(func(_ *rig.Node, agent rig.Client) {
				id := agent.Call("upload_media", upload).Int("id")
				stored, err := os.ReadFile(site.PHP("return get_attached_file($args[0]);", id).Str(""))
				if err != nil || !bytes.Equal(stored, image) {
					t.Errorf("stored %d bytes of %d: %v", len(stored), len(image), err)
				}
				rig.Equal(t, "the alt text", site.PHP(`return get_post_meta($args[0], '_wp_attachment_image_alt', true);`, id).Str(""), "A dot")
			})
		}
		rig.Equal(t, "files in the library", site.PHP(`return count(get_posts(['post_type' => 'attachment']));`).Int(""), 2)
		use(func(_ *rig.Node, agent rig.Client) {
			site.SetPlugin("small", `if ($_FILES) $_FILES['file'] = ['error' => UPLOAD_ERR_INI_SIZE, 'tmp_name' => '', 'size' => 0] + $_FILES['file'];`)
			agent.CallError("upload_media", rig.Args{"data": cataloguePNG}, "upload_max_filesize")
		})
	})
}

func TestFirewallThatRefusesAChange(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := behindHost(t, site, firewall(site, func(_ *http.Request, body string) bool { return strings.Contains(body, "wp:paragraph") }))
	agent := node.As(site.Editor, "read", "write", "publish")
	id := site.AddPost(rig.Args{"post_content": "one"})

	rig.Lacks(t, agent.CallError("replace_text", rig.Args{"id": id, "old_text": "one", "new_text": firewallBlocks}, "firewall_refused", "Nothing was changed"), "unknown")
	rig.Equal(t, "the content", firewallContent(site, id), "one")
	agent.Call("replace_text", rig.Args{"id": id, "old_text": "one", "new_text": "two"}) // The post is not left locked.
	rig.Equal(t, "the content", firewallContent(site, id), "two")
	visitDoctor(t, node, site.Editor).faults("firewall").says("firewall", "fault", "a post's blocks", "exclusions")
}

func TestFirewallThatRefusesAnAnswer(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := behindHost(t, site, func(w http.ResponseWriter, r *http.Request) {
		if query := r.URL.Query(); query.Get("rest_route") != "/wp/v2/posts" || query.Has("_method") {
			site.ServeHTTP(w, r)
			return
		}
		site.ServeHTTP(httptest.NewRecorder(), r)
		http.Error(w, "Blocked", http.StatusForbidden)
	})
	text := node.As(site.Editor, "read", "write").CallError("create_post", rig.Args{"title": "Once", "content": firewallBlocks}, "unknown")
	rig.Lacks(t, text, "Nothing was changed")
	rig.Equal(t, "the drafts", site.PHP(`return count(get_posts(['title' => 'Once', 'post_status' => 'draft']));`).Int(""), 1)
}

func TestFirewallThatClosesARoute(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	var around atomic.Int32
	node := behindHost(t, site, firewall(site, func(r *http.Request, _ string) bool {
		if r.URL.Path != "/" {
			around.Add(1)
		}
		return r.URL.Path == "/" && strings.HasPrefix(r.URL.Query().Get("rest_route"), "/wp/v2/media")
	}))
	agent := node.As(site.Editor, "read", "write")
	agent.CallError("list_media", nil, "firewall")
	agent.CallError("upload_media", rig.Args{"data": cataloguePNG}, "firewall")
	rig.Equal(t, "requests by another way", around.Load(), 0)
}
