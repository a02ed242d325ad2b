package integration

import (
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestAPageWithTheSitesOwnAddressCanBeSaved(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.Host("bakery.localhost"), rig.Plugin("builder", `
		foreach (['layout', 'contact_email', 'sender'] as $key) register_post_meta('page', $key, ['show_in_rest' => true, 'single' => true, 'type' => 'string']);
		register_rest_field('page', 'desk', ['get_callback' => fn (): array => ['email' => 'desk@bakery.localhost', 'guest' => 'desk@mail.example']]);
		add_filter('the_content', fn (string $body): string => get_post_meta(get_the_ID(), 'layout', true) ?: $body);`))
	const layout = `[{"text":"Orders: thebakery@mail.example"}]`
	site.PHP("foreach ($args[0] as $key => $value) update_post_meta(2, $key, $value);",
		rig.Args{"layout": layout, "contact_email": "info@bakery.localhost", "sender": "From ann@mail.example"})
	node := site.Gateway(allowAll, "rest_field desk")
	editor, trusted := node.As(site.Editor, "read", "write", "publish"), node.As(site.Editor, "read", "pii")
	read := rig.Args{"id": 2, "type": "page", "details": true}

	shown := editor.Call("get_post", read).Want(rig.Args{"meta.layout": layout, "meta.contact_email": "info@bakery.localhost", "meta.sender": "From [hidden]"})
	edited := strings.Replace(shown.Str("meta.layout"), "Orders", "Cakes", 1)
	editor.Call("update_post", rig.Args{"id": 2, "type": "page", "meta": rig.Args{"layout": edited}})
	rig.Contains(t, site.Get("/sample-page/").Body, "Cakes: thebakery@mail.example")

	editor.Call("find_text", rig.Args{"text": "desk@", "kinds": "page", "in_markup": true}).Want(rig.Args{"total": 1, "items.0.field": "fields.desk.email"})
	trusted.Call("get_post", read).Want(rig.Args{"meta.sender": "From a***@mail.example"})
	read["reveal"] = true
	trusted.Call("get_post", read).Want(rig.Args{"meta.sender": "From ann@mail.example"})
	editor.CallError("get_post", read, "tier_not_granted")
}
