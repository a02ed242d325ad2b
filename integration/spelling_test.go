package integration

import (
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestAnAmpersandIsTheSameHoweverItIsStored(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version)
		node := site.Gateway(allowAll)
		plain, escaped := site.AddPost(rig.Args{"post_title": "R&D plans"}), site.AddPost(rig.Args{"post_content": "<p>Plans for R&amp;D and Q&amp;A</p>"})
		site.AddPost(rig.Args{"post_title": "R&B plans"})
		site.AddPost(rig.Args{"post_content": "R&amp;D", "post_password": "secret"})
		reader := node.As(site.Editor, "read")
		for _, tool := range []string{"list_posts", "search"} {
			for typed, want := range map[string][]int{"R&D": {plain, escaped}, "r&amp;d plans": {plain, escaped}, "Q&A": {escaped}} {
				found := reader.Call(tool, rig.Args{"search": typed}).Want(rig.Args{"total": len(want)}).Ints("items.*.id")
				slices.Sort(found)
				rig.Equal(t, tool+" for "+typed, found, want)
			}
		}

		made := node.Basic(site.Editor).Call("create_term", rig.Args{"name": "Bed & Breakfast"})
		rig.Equal(t, "has differences", made.Has("differences"), false)
		stripped := node.Basic(site.Editor).Call("create_term", rig.Args{"name": "Bar & <b>Grill</b>"})
		stripped.Want(rig.Args{"differences.*.field": []string{"name"}})
	})
}

func TestAProxyThatDropsTheMethodTurnsNoReadIntoAWrite(t *testing.T) {
	t.Parallel()
	eachVersion(t, func(t *testing.T, version rig.Version) {
		site := rig.NewSite(t, version, rig.Plugin("saves", `foreach (['save_post', 'profile_update'] as $hook) add_action($hook, fn () => update_option('saved', 'yes'));`))
		var drops atomic.Bool
		node := behindHost(t, site, func(w http.ResponseWriter, r *http.Request) {
			if query := r.URL.Query(); drops.Load() {
				query.Del("_method")
				r.URL.RawQuery = query.Encode()
				r.RequestURI = r.URL.RequestURI()
			}
			site.ServeHTTP(w, r)
		})
		agent := node.As(site.Editor, "read")
		drops.Store(true)
		node.Restart()
		for _, client := range []rig.Client{agent, node.Basic(site.Editor)} {
			rig.Contains(t, client.TryCall("get_post", rig.Args{"id": 1}).Body, "_method")
		}
		rig.Equal(t, "anything saved", site.PHP(`return get_option('saved', 'no');`).Str(""), "no")
	})
}
