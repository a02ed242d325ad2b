package integration

import (
	"net/http"
	"strconv"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestRouteArguments(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Plugin("echo", `add_action('rest_api_init', fn (): bool => register_rest_route('echo/v1', '/(?P<id>\d+)', [
		'methods' => 'GET, POST', 'callback' => fn (WP_REST_Request $r): array => $r->get_params(), 'permission_callback' => 'is_user_logged_in',
		'args' => ['context' => ['type' => 'string'], 'colour' => ['type' => 'string']],
	]));`))
	agent := site.Gateway(allowAll, `route echo_post write POST /echo/v1/{id} {
		argument url string required The old path.
		argument code Integer
		argument data object
		argument tags array
		fixed context save
		fixed group 1
	}`, "route echo_get read GET /echo/v1/{id} {\nargument word string\nfixed context view\n}").As(site.Admin, "read", "write")
	rig.Contains(t, agent.RPC("tools/list", nil).Body, `"url":{"type":"string","description":"The old path."}`)
	agent.Call("echo_post", rig.Args{"id": 7, "url": "/old", "code": "301", "data": rig.Args{"to": "/new"}, "tags": []any{1, "a"}, "colour": "red"}).
		Want(rig.Args{"id": "7", "url": "/old", "code": 301, "data.to": "/new", "tags": []any{1, "a"}, "colour": "red", "context": "save", "group": 1})
	agent.Call("echo_get", rig.Args{"id": 7, "word": "a&b"}).Want(rig.Args{"word": "a&b", "context": "view"})
	for _, bad := range []rig.Args{{"id": 7}, {"id": 7, "url": "/", "context": "view"}, {"id": 7, "url": "/", "code": "many"}, {"id": 7, "url": "/", "other": 1}} {
		agent.CallError("echo_post", bad, "bad_arguments")
	}
}

func TestRouteArgumentsOfRealPlugins(t *testing.T) {
	skipWithoutRealPlugins(t)
	t.Parallel()
	site := rig.NewSite(t)
	activateReal(t, site, "redirection/redirection.php")
	activateReal(t, site, "contact-form-7/wp-contact-form-7.php")
	site.PHP("require_once WP_PLUGIN_DIR . '/redirection/database/database.php'; Red_Database::get_latest_database()->install(); red_set_options(['database' => REDIRECTION_DB_VERSION]);")
	agent := site.Gateway(allowAll, `route add_redirect publish POST /redirection/v1/redirect {
		argument url string required The old path.
		argument action_data object required Where it leads, as {"url":"/new/"}.
		fixed action_type url
		fixed action_code 301
		fixed match_type url
		fixed group_id 1
	}`, `route update_form publish POST /contact-form-7/v1/contact-forms/{id} {
		argument title string
		argument form string The form's template.
		fixed context save
	}`).As(site.Admin, "read", "publish")

	agent.Call("add_redirect", rig.Args{"url": "/old/", "action_data": rig.Args{"url": "/sample-page/"}})
	rig.Equal(t, "where the old path leads", site.Get("/old/").Expect(http.StatusMovedPermanently).Header.Get("Location"), "/sample-page/")

	form := site.PHP("return wpcf7_save_contact_form(['title' => 'Ask'])->id();").Int("")
	page := site.AddPost(rig.Args{"post_status": "publish", "post_name": "ask", "post_content": `[contact-form-7 id="` + strconv.Itoa(form) + `"]`})
	agent.Call("update_form", rig.Args{"id": form, "form": "Your shoe size [number shoes]"})
	rig.Contains(t, site.Get(site.PHP("return get_permalink($args[0]);", page).Str("")).Body, "Your shoe size", `name="shoes"`)
}
