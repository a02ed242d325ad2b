package integration

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"image"
	"image/png"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestSeeing(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("head", `add_action('wp_head', function () { echo '<meta name="description" content="Tea &amp; cake">'; });`))
	for _, subject := range []struct {
		name string
		test func(*testing.T, *rig.Site)
	}{{"pages", seePages}, {"exemptions", seeWithoutExemptions}, {"upstream", seeThroughUpstream}, {"media", seeMedia}, {"links", seeLinks}} {
		t.Run(subject.name, func(t *testing.T) { subject.test(t, site.For(t)) })
	}
}

func seePages(t *testing.T, site *rig.Site) {
	var strayed atomic.Bool
	other := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { strayed.Store(true) }))
	defer other.Close()
	node := site.Serve(rig.Config{Options: allowAll, Block: "redir /away " + other.URL + "\nredir /loop /loop\nredir /in /mcp/console\n" + site.Block()})
	defer node.Stop()
	reader, at := node.As(site.Editor, "read"), site.URL+"/hello-world/"

	for _, args := range []rig.Args{{"id": 1}, {"url": " /hello-world#top "}, {"url": "hello-world/"}, {"url": at[len("http://"):]}, {"url": site.URL + "/?p=1"}} {
		page := reader.Call("view_page", args).Want(rig.Args{"status": 200, "url": at, "canonical": at, "description": "Tea & cake"})
		rig.Contains(t, page.Str("title"), "Hello world!")
		rig.Contains(t, page.Str("text"), "# Hello world!", "Welcome to WordPress")
		rig.Lacks(t, page.Str("text"), "<div", "--wp--preset")
	}
	reader.Call("view_page", rig.Args{"url": "/no-such-page/"}).Want(rig.Args{"status": 404})
	reader.Call("view_page", rig.Args{"url": "/away"}).Want(rig.Args{"status": 302, "url": other.URL})
	reader.Call("view_page", rig.Args{"url": "/wp-json/wp/v2/users"}).Want(rig.Args{"status": 200, "text": ""})

	draft := site.AddPost(rig.Args{"post_status": "draft", "post_content": contentParagraphs("<b>Soon</b>") + "<!-- wp:latest-posts /-->"})
	rig.Contains(t, reader.Call("view_page", rig.Args{"id": draft}).Want(rig.Args{"post_status": "draft"}).Str("text"), "**Soon**", "Hello world!")
	reader.Call("view_page", rig.Args{"url": fmt.Sprint("/?preview=true&p=", draft)}).Want(rig.Args{"status": 404})
	for _, fields := range []rig.Args{{"post_status": "private"}, {"post_status": "draft", "post_password": "x"}} {
		fields["post_content"] = "Secret"
		rig.Lacks(t, reader.CallError("view_page", rig.Args{"id": site.AddPost(fields)}, "pii"), "Secret")
	}

	for _, link := range []string{other.URL, other.URL[len("http:"):], "mailto:a@example.com", "/mcp", "/x/%2e%2e/mcp/console", "/in",
		"/.well-known/oauth-protected-resource/mcp", "/?rest_route=/wp/v2/comments&_method=POST"} {
		toolFailure(t, reader.TryCall("view_page", rig.Args{"url": link})).Want(rig.Args{"reason": "not_this_site"})
	}
	toolFailure(t, reader.TryCall("view_page", rig.Args{"url": "/", "id": 1})).Want(rig.Args{"reason": "bad_arguments"})
	checked := reader.Call("view_page", rig.Args{"urls": []string{at, "/?p=1", "/gone/", "/loop", "/wp-includes/images/blank.gif", at, other.URL}})
	checked.Want(rig.Args{"items.0": rig.Args{"url": at, "status": 200}, "items.1.final_url": at, "items.2.status": 404, "items.3.status": 302, "items.4.status": 200, "items.5.status": 200})
	rig.Contains(t, checked.Str("items.6.error"), "not checked")
	rig.Equal(t, "another host was asked", strayed.Load(), false)
}

func seeWithoutExemptions(t *testing.T, site *rig.Site) {
	node := site.Serve(rig.Config{Options: allowAll + "\nlockdown\ntrusted_ips 127.0.0.0/8", Block: `@strangers {
			not vars wordpress_mcp true
			not client_ip 127.0.0.1
		}
		basic_auth @strangers {
			staff $2a$04$mJnzT1XQ5Vq0kZ1o3dQ1UOq6yq2m3p9J8H0cQm1pQW6XGm7Zy1a2e
		}
		` + site.Block()})
	defer node.Stop()
	inside := node.Basic(site.Editor).From("127.0.0.1")
	outside := inside.From("127.0.0.9").Header("X-Forwarded-For", "127.0.0.1")
	inside.Call("view_page", rig.Args{"id": 1}).Want(rig.Args{"status": 200})
	inside.Call("view_page", rig.Args{"url": "/xmlrpc.php"}).Want(rig.Args{"status": 403})
	outside.Call("view_page", rig.Args{"id": 1}).Want(rig.Args{"status": 401, "text": ""})
	// A page that cannot be seen is no cause for a warning.
	unwarned(t, outside, "replace_text", replacing(2, "an example page", "a sample page"))
}

func seeThroughUpstream(t *testing.T, site *rig.Site) {
	if err := os.WriteFile(filepath.Join(site.Root, "status.html"), []byte("<html>Inner secrets</html>"), 0o600); err != nil {
		t.Fatal(err)
	}
	origin := httptest.NewServer(site)
	defer origin.Close()
	node := site.Serve(rig.Config{Options: allowAll + "\nupstream " + origin.URL, Block: "respond /sample-page/ 403"})
	defer node.Stop()
	reader := node.As(site.Editor, "read")
	rig.Contains(t, reader.Call("view_page", rig.Args{"id": 1}).Str("text"), "Welcome to WordPress")
	reader.Call("view_page", rig.Args{"id": 2}).Want(rig.Args{"status": 403})
	reader.Call("view_page", rig.Args{"url": "/status.html"}).Want(rig.Args{"text": ""})
}

func seeMedia(t *testing.T, site *rig.Site) {
	node := site.Gateway(allowAll)
	defer node.Stop()
	editor, reader := node.Basic(site.Editor), node.As(site.Editor, "read")
	var file bytes.Buffer
	if err := png.Encode(&file, image.NewGray(image.Rect(0, 0, 1500, 1000))); err != nil {
		t.Fatal(err)
	}
	photo := editor.Call("upload_media", rig.Args{"filename": "a.png", "data": base64.StdEncoding.EncodeToString(file.Bytes()), "alt_text": "Night"}).Int("id")
	result := reader.TryCall("get_media", rig.Args{"id": photo}).JSON().Want(rig.Args{"result.content.1.type": "image", "result.content.1.mimeType": "image/png"})
	rig.ParseJSON(t, result.Str("result.content.0.text")).Want(rig.Args{"alt_text": "Night", "width": 1500})
	shown, err := png.DecodeConfig(base64.NewDecoder(base64.StdEncoding, bytes.NewBufferString(result.Str("result.content.1.data"))))
	rig.Equal(t, "the image's size", fmt.Sprint(shown.Width, shown.Height, err), "1024 683 <nil>")

	hidden := editor.Call("upload_media", rig.Args{"filename": "b.png", "data": cataloguePNG, "post": site.AddPost(rig.Args{"post_status": "private"})}).Int("id")
	reader.CallError("get_media", rig.Args{"id": hidden}, "pii")
	editor.TryCall("get_media", rig.Args{"id": hidden}).JSON().Want(rig.Args{"result.content.1.data": cataloguePNG})
	notes := editor.Call("upload_media", rig.Args{"filename": "c.txt", "data": "SGVsbG8="}).Int("id")
	rig.Lacks(t, reader.Call("get_media", rig.Args{"id": notes}).Want(rig.Args{"mime_type": "text/plain"}).String(), "note")

	bare := site.PHP(`foreach (range(1, 120) as $n) {
			$id = wp_insert_attachment(['post_mime_type' => 'image/png'], "$n.png");
			$n % 50 == 1 ? $bare[] = $id : update_post_meta($id, '_wp_attachment_image_alt', 'Text');
		}
		return array_reverse($bare);`).Ints("*")
	reader.Call("list_media", rig.Args{"missing_alt": true}).Want(rig.Args{"items.*.id": bare, "total": 3})
	editor.Call("list_media", rig.Args{"missing_alt": true, "per_page": 2, "page": 2}).Want(rig.Args{"items.*.id": []int{bare[2], hidden}, "total": 4})
}

func seeLinks(t *testing.T, site *rig.Site) {
	node := site.Gateway("timeout 5m")
	defer node.Stop()
	site.PHP(`foreach (range(1, 200) as $n) {
		$link = home_url($n % 50 ? '/linked-' . ($n % 200 + 1) . '/' : "/lost-$n/");
		wp_insert_post(['post_status' => 'publish', 'post_title' => "Linked $n", 'post_date' => '2001-01-01 00:00:00', 'post_content' => "<a href='$link#top'>Next</a> <a href='mailto:a@example.com'>Mail</a>"]);
	}`)
	reader, size := node.As(site.Editor, "read"), 0
	var broken []string
	for page := range 2 {
		list := reader.Call("list_posts", rig.Args{"before": "2002-01-01", "orderby": "id", "order": "asc", "per_page": 100, "page": page + 1, "include": []string{"links"}})
		checked := reader.Call("view_page", rig.Args{"urls": list.Strs("items.*.links.0")})
		for _, item := range checked.List("items") {
			if !item.Matches(rig.Args{"status": 200}) {
				broken = append(broken, item.Str("url"))
			}
		}
		rig.Equal(t, "links left over", checked.Has("remaining"), false)
		size += len(list.String()) + len(checked.String())
	}
	rig.Equal(t, "the broken links", strings.Join(broken, " "), "/lost-50/ /lost-100/ /lost-150/ /lost-200/")
	if t.Log("four calls gave", size, "bytes"); size > 60_000 {
		t.Error("that is over 60 KB")
	}
}
