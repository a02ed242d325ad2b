package integration

import (
	"fmt"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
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

// hostsWork does a day's work, and checks what WordPress then holds.
func hostsWork(t *testing.T, site *rig.Site, agent rig.Client) {
	t.Helper()
	agent.Call("site_info", nil)
	agent.Call("list_terms", rig.Args{"taxonomy": "category"}).Want(rig.Args{"items.0.name": "Uncategorized"})
	id := agent.Call("create_post", rig.Args{"title": "Draft", "content": "one"}).Int("id")
	agent.Call("update_post", rig.Args{"id": id, "terms": rig.Args{"post_tag": []string{"news"}}})
	changed := agent.Call("replace_text", rig.Args{"id": id, "old_text": "one", "new_text": "two"})
	agent.Call("undo_change", rig.Args{"change_id": changed.Str("change_id")})
	agent.Call("trash_post", rig.Args{"id": id})
	rig.Equal(t, "the post", site.PHP(`$p = get_post($args[0]); return [$p->post_status, $p->post_content, get_the_tags($p)[0]->name];`, id).Strs("*"), []string{"trash", "one", "news"})
}

func TestHostsInFrontOfWordPress(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	site.PHP(`wp_insert_term('news', 'post_tag');`)
	atRoot := func(answer http.Handler) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path != "/" {
				site.ServeHTTP(w, r)
				return
			}
			answer.ServeHTTP(w, r)
		}
	}
	var host atomic.Value
	node := behindHost(t, site, func(w http.ResponseWriter, r *http.Request) { host.Load().(http.HandlerFunc)(w, r) })
	for _, row := range []struct {
		name string
		host http.HandlerFunc
	}{
		{"a cache answers the root, whatever the query", atRoot(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, `<!doctype html><script>{"home": "http://cached.test"}</script></html><!-- cached -->`)
		}))},
		{"the root redirects to a language", atRoot(http.RedirectHandler("/en/", http.StatusFound))},
		{"index.php is refused", func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/index.php" {
				http.Redirect(w, r, "/", http.StatusMovedPermanently)
				return
			}
			site.ServeHTTP(w, r)
		}},
		{"a firewall refuses the headers that override a method", func(w http.ResponseWriter, r *http.Request) {
			if r.Header.Get("X-HTTP-Method-Override")+r.Header.Get("X-HTTP-Method")+r.Header.Get("X-Method-Override") != "" || r.Method != http.MethodPost {
				http.Error(w, "Blocked", http.StatusForbidden)
				return
			}
			site.ServeHTTP(w, r)
		}},
		{"JSON is labelled as a page, and signed", func(w http.ResponseWriter, r *http.Request) {
			answer := httptest.NewRecorder()
			site.ServeHTTP(answer, r)
			maps.Copy(w.Header(), answer.Header())
			w.Header().Del("Content-Length")
			w.Header().Set("Content-Type", "text/html")
			w.WriteHeader(answer.Code)
			fmt.Fprint(w, answer.Body, "\n<!-- Served in 0.1s {\"hits\": 1} -->\n")
		}},
	} {
		t.Log(row.name)
		host.Store(row.host)
		app := oauthRegistered(t, node)
		hostsWork(t, site, app.agent(app.connect(site.Editor, "read", "write", "publish")))
	}
}

func TestHostsWithAnotherRESTBase(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version, rig.Plugin("bases", `add_filter('register_post_type_args', fn ($args, $type) => match ($type) {
			'post' => ['rest_base' => 'articles'], 'page' => ['rest_base' => 'leaves', 'rest_namespace' => 'acme/v1'], default => [] } + $args, 10, 2);`))
		site.PHP(`wp_insert_term('news', 'post_tag');`)
		node := site.Gateway(allowAll)
		agent := node.As(site.Editor, "read", "write", "publish")
		hostsWork(t, site, agent)
		agent.Call("list_posts", rig.Args{"type": "page", "status": "publish"}).Want(rig.Args{"items.*.id": []int{2}})
		staged := agent.Finish("stage_changes", rig.Args{"title": "Both", "replace": rig.Args{"old_text": "your", "new_text": "our own"}})
		agent.Finish("apply_changes", rig.Args{"set_id": staged.Str("set_id")})
		rig.Contains(t, site.Get("/hello-world/").Body, "our own first post")
		rig.Contains(t, site.Get("/sample-page/").Body, "our own site")

		for _, request := range site.During(func() { readsFirstPost(t, agent) }) {
			rig.Lacks(t, request.Route, "/wp/v2/posts", "/wp/v2/types")
		}
		site.SetPlugin("bases", "")
		readsFirstPost(t, agent)
	})
}

func TestHostsMaintenanceIsNoBadCredential(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version)
		node := site.Gateway("lockout user 1 10m")
		agent, basic := node.As(site.Editor), node.Basic(site.Author)
		for _, plugin := range []string{
			`add_filter('rest_authentication_errors', fn () => new WP_Error('rest_cannot_access', 'Back at noon.', ['status' => 401]));`,
			`add_filter('rest_authentication_errors', fn () => new WP_Error('rest_not_logged_in', 'Back at noon.', ['status' => 401]));`,
			`add_filter('rest_authentication_errors', fn () => new WP_Error('closed', 'Under maintenance.', ['status' => 403]));`,
			`add_action('init', fn () => is_user_logged_in() || wp_die('Coming soon.', 401));`,
			// What wp_maintenance does. The rig's sites share the folder in which it looks for its file.
			`wp_die('Briefly unavailable for scheduled maintenance.', 'Maintenance', 503);`,
		} {
			t.Log(plugin)
			agent.Tools()
			site.SetPlugin("maintenance", plugin)
			unchecked := node.Basic(site.Admin)
			unchecked.RPC("ping", nil).Expect(http.StatusServiceUnavailable, "wordpress_maintenance")
			for range 2 { // A 401 has the second call check the credential again.
				rig.Lacks(t, agent.CallError("get_post", firstPost), "security plugin", "suspended")
			}
			site.SetPlugin("maintenance", "")
			faultsAwaitRecovery(t, agent)
		}
		faultsAwaitRecovery(t, node.Basic(site.Admin))

		// WordPress's own refusal is of the password, also where all answers forbid caching, and costs no more where they do not.
		guess := func(user rig.User) {
			node.Client().Basic(user.Login, "aaaa bbbb cccc dddd eeee ffff").RPC("ping", nil).Expect(http.StatusUnauthorized, "bad_password")
		}
		for _, request := range site.During(func() { guess(rig.User{Login: "nobody"}) }) {
			rig.Equal(t, "whether a guess has the index asked", request.Route == "/" && request.User == "nobody", false)
		}
		site.SetPlugin("maintenance", `add_filter('rest_send_nocache_headers', '__return_true');`)
		guess(site.Editor)

		// A plugin that keeps out only visitors gives its 401 to a wrong password, which is still one.
		site.SetPlugin("maintenance", visitorsKeptOut)
		readsFirstPost(t, basic)
		app := oauthRegistered(t, node)
		app.works(app.connect(site.Contributor))
		app.wantPasswords(site.Contributor, 1)
		wrong := node.Client().Basic(site.Subscriber.Login, "aaaa bbbb cccc dddd eeee ffff")
		wrong.RPC("ping", nil).Expect(http.StatusUnauthorized, "bad_password")
		wrong.RPC("ping", nil).Expect(http.StatusTooManyRequests, "locked_out")
	})
}

// visitorsKeptOut closes the REST API to those who are not signed in.
const visitorsKeptOut = `add_filter('rest_authentication_errors',
	fn ($error) => is_user_logged_in() ? $error : new WP_Error('rest_disabled', 'Under maintenance.', ['status' => 401]), 20);`

func TestHostsSuperAdminNeedsNoMembership(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		network := rig.NewSite(t, version, rig.Subdomains)
		blog := network.AddBlog("shop", network.Author)
		network.PHP(`grant_super_admin($args[0]);`, network.Editor.ID)
		node := network.Gateway(allowAll)
		client := node.Client().On(blog.URL)

		app := oauthDiscover(t, blog, client).register("Test client", oauthWeb)
		agent := app.agent(app.connect(network.Editor, "read", "write"))
		id := agent.Call("create_post", rig.Args{"title": "From the network"}).Int("id")
		rig.Equal(t, "the author", blog.PHP(`return (int) get_post($args[0])->post_author;`, id).Int(""), network.Editor.ID)
		agent.Call("list_widgets", nil)
		node.WpmcpInput(network.Editor.AppPassword, "token", "create", "--site", blog.URL, "--user", network.Editor.Login, "--name", "x").OK()
		visitDoctor(t, node, network.Editor, "--site", blog.URL).faults().says("call", "ok")

		// Having no role makes nobody a super admin.
		removed := node.Token(network.Author, "--site", blog.URL)
		blog.PHP(`remove_user_from_blog($args[0], get_current_blog_id());`, network.Author.ID)
		client.Bearer(removed.Token).RPC("ping", nil).Expect(http.StatusForbidden, "missing_capability")
	})
}
