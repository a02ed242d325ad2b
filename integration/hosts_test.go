package integration

import (
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// behindHost serves the site's gateway with a host's proxy between it and WordPress.
func behindHost(t *testing.T, site *rig.Site, proxy http.HandlerFunc) *rig.Node {
	t.Helper()
	host := httptest.NewServer(proxy)
	t.Cleanup(host.Close)
	return site.Gateway(allowAll, "upstream "+host.URL)
}

// carelessCache keeps each GET's answer under its route alone. It never expires, so no test depends on speed.
func carelessCache(site *rig.Site) http.HandlerFunc {
	var answers sync.Map
	return func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			site.ServeHTTP(w, r)
			return
		}
		fresh := httptest.NewRecorder()
		site.ServeHTTP(fresh, r)
		first, _ := answers.LoadOrStore(r.URL.Query().Get("rest_route"), fresh)
		answer := first.(*httptest.ResponseRecorder)
		maps.Copy(w.Header(), answer.Header())
		w.WriteHeader(answer.Code)
		_, _ = w.Write(answer.Body.Bytes())
	}
}

func TestHostsCacheAnswersNoRead(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version)
		node := behindHost(t, site, carelessCache(site))
		agent := node.As(site.Editor, "read", "write")
		id := site.AddPost(rig.Args{"post_status": "draft", "post_content": "one two three"})
		content := func() string { return site.PHP(`return get_post($args[0])->post_content;`, id).Str("") }

		agent.Call("replace_text", rig.Args{"id": id, "old_text": "one", "new_text": "1"})
		agent.Call("replace_text", rig.Args{"id": id, "old_text": "two", "new_text": "2"})
		rig.Equal(t, "content after two edits", content(), "1 2 three")

		agent.Call("search", rig.Args{"search": "three"}).Want(rig.Args{"total": 0})
		site.PHP(`wp_publish_post($args[0]);`, id)
		agent.TryCall("replace_text", rig.Args{"id": id, "old_text": "three", "new_text": "3"})
		rig.Equal(t, "content of the live post", content(), "1 2 three")
		agent.Call("search", rig.Args{"search": "three"}).Want(rig.Args{"items.*.id": []int{id}})
	})
}

func TestHostsFirewallPassesDeletions(t *testing.T) {
	t.Parallel()
	const override = "X-HTTP-Method-Override"
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version)
		for name, firewall := range map[string]http.HandlerFunc{
			"drops the header": func(w http.ResponseWriter, r *http.Request) {
				r.Header.Del(override)
				site.ServeHTTP(w, r)
			},
			"refuses the header and other methods": func(w http.ResponseWriter, r *http.Request) {
				if r.Header.Get(override) != "" || r.Method != http.MethodGet && r.Method != http.MethodPost {
					http.Error(w, "Blocked", http.StatusForbidden)
					return
				}
				site.ServeHTTP(w, r)
			},
		} {
			node := behindHost(t, site, firewall)
			agent := node.As(site.Editor, "read", "write", "publish", "dangerous")
			post := site.AddPost(rig.Args{})
			file := site.AddPost(rig.Args{"post_type": "attachment", "post_status": "inherit", "post_mime_type": "image/png"})
			agent.Call("delete_post", rig.Args{"id": post, "confirm": true})
			agent.Call("delete_media", rig.Args{"id": file, "confirm": true})
			left := site.PHP(`return count(array_filter(array_map('get_post', $args)));`, post, file).Int("")
			rig.Equal(t, "what is left where a firewall "+name, left, 0)
			node.Stop()
		}
	})
}

func TestHostsStrayOutputHidesNoSideDoor(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("mark", byteOrderMark))
	visitDoctor(t, site.Gateway(), rig.User{}).says("side_doors", "warning", "application passwords")
}

func TestHostsWithoutATrash(t *testing.T) {
	t.Parallel()
	s := newContentSite(t)
	s.Define(rig.Args{"EMPTY_TRASH_DAYS": 0})
	for tool, args := range map[string]rig.Args{"trash_post": {"id": 1}, "moderate_comment": {"id": 1, "status": "trash"}} {
		rig.Lacks(t, s.node.Basic(s.Admin).CallError(tool, args, "no_trash", "delete_post"), "force", "unknown")
	}
	rig.Contains(t, s.Get("/hello-world/").Body, "A WordPress Commenter")
}
