package integration

import (
	"bytes"
	"encoding/base64"
	"net/http"
	"net/http/httptest"
	"os"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// cataloguePNG is an image of one pixel.
const cataloguePNG = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="

func catalogueMedia(t *testing.T, s catalogueSite) {
	var uploaded rig.JSON
	within(t, s.Site, 1, func() {
		uploaded = s.writer.Call("upload_media", rig.Args{"data": cataloguePNG, "filename": "Café dot", "alt_text": "A dot & a \"quote\"", "caption": "Small"})
	})
	id := uploaded.Want(rig.Args{"mime_type": "image/png"}).Int("id")
	rig.Lacks(t, uploaded.String(), "differences")
	s.author.Call("list_media", rig.Args{"ids": id, "media_type": "Image"}).
		Want(rig.Args{"total": 1, "items.0.width": 1, "items.0.caption": "Small", "items.0.source_url": uploaded.Str("source_url")})
	s.author.Call("list_media", rig.Args{"page": 50}).Want(rig.Args{"total": 1, "items": []int{}})

	page := base64.StdEncoding.EncodeToString([]byte("<script>alert(1)</script>"))
	within(t, s.Site, 0, func() {
		s.writer.CallError("upload_media", rig.Args{"data": page, "filename": "a.html"}, "dangerous")
		s.writer.CallError("upload_media", rig.Args{"data": page, "filename": "a.txt"}, "dangerous")
		s.writer.CallError("upload_media", rig.Args{"data": cataloguePNG, "caption": "<script>alert(1)</script>"}, "dangerous")
		s.writer.CallError("upload_media", rig.Args{"data": cataloguePNG, "description": strings.Repeat("x", 7000)}, "update_media")
		s.writer.CallError("update_media", rig.Args{"id": id, "alt_text": "Other"}, "publish")
	})
	s.writer.CallError("upload_media", rig.Args{"data": cataloguePNG, "post": 1}, "publish")
	s.writer.CallError("upload_media", rig.Args{"data": cataloguePNG, "post": 2}, "publish")
	attached := s.writer.Call("upload_media", rig.Args{"data": cataloguePNG, "post": 3}).Int("id")
	rig.Equal(t, "the parent", s.PHP("return get_post($args[0])->post_parent;", attached).Int(""), 3)
	s.editor.Call("upload_media", rig.Args{"data": base64.StdEncoding.EncodeToString([]byte("<html><body>Hi</body></html>")), "filename": "a.html"})
	s.editor.CallError("upload_media", rig.Args{"data": cataloguePNG, "filename": "a.exe"}, "not allowed")

	s.author.CallError("update_media", rig.Args{"id": id, "alt_text": "Other"}, "rest_forbidden_context")
	updated := s.editor.Call("update_media", rig.Args{"id": id, "alt_text": "Other", "caption": "", "post": 1})
	rig.Lacks(t, updated.String()+s.editor.Call("undo_change", catalogueUndo(updated)).String(), "differences")
	s.editor.Call("list_media", rig.Args{"ids": []int{id}, "post": 0}).Want(rig.Args{"items.0.alt_text": "A dot & a \"quote\"", "items.0.caption": "Small"})

	s.editor.CallError("delete_media", rig.Args{"id": id}, "confirm")
	s.editor.Call("delete_media", rig.Args{"id": id, "confirm": true}).Want(rig.Args{"undoable": false})
	s.editor.Call("list_media", rig.Args{"ids": []int{id}}).Want(rig.Args{"total": 0})
}

func catalogueFetch(t *testing.T, s catalogueSite) {
	var hits atomic.Int32
	files := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		hits.Add(1)
		body, _ := base64.StdEncoding.DecodeString(cataloguePNG)
		if r.URL.Path == "/page.png" {
			body = []byte("<!doctype html><p>A page about a picture")
		}
		_, _ = w.Write(body)
	}))
	defer files.Close()
	s.writer.CallError("upload_media", rig.Args{"url": files.URL + "/a.png", "post": 1}, "publish")
	s.writer.CallError("upload_media", rig.Args{"url": files.URL + "/a.png", "data": cataloguePNG}, "either")
	rig.Equal(t, "fetches for refused calls", hits.Load(), 0)
	s.writer.CallError("upload_media", rig.Args{"url": files.URL + "/page.png"}, "active_upload")
	rig.Contains(t, s.writer.Call("upload_media", rig.Args{"url": files.URL + "/files/get.php?id=3"}).Str("source_url"), "/get.png")
}

func TestCatalogueLargeUploadAndClosedAddresses(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	editor := site.Gateway(allowAll).Basic(site.Editor)
	content := append([]byte("%PDF-1.4\n"), bytes.Repeat([]byte{0, 1, 2, 254, 255}, 10<<20)...)
	id := editor.Call("upload_media", rig.Args{"filename": "large.pdf", "data": base64.StdEncoding.EncodeToString(content)}).Int("id")
	stored, err := os.ReadFile(site.PHP("return get_attached_file($args[0]);", id).Str(""))
	if err != nil || !bytes.Equal(stored, content) {
		t.Errorf("stored %d bytes of %d: %v", len(stored), len(content), err)
	}

	private := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("a private address was fetched") }))
	defer private.Close()
	editor.CallError("upload_media", rig.Args{"url": private.URL + "/a.png"}, "private")
}
