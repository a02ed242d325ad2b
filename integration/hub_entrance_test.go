package integration

import (
	"fmt"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// In each configuration, the way to the tier write is one that the hub's caller could not take directly.
func TestAHubOpensNoOtherWayIntoASite(t *testing.T) {
	t.Parallel()
	site, hubPort, inner := rig.NewSite(t), rig.FreePort(t), rig.FreePort(t)
	const writes = "{\nurl %[1]s\nallow write\ntrusted_ips any\n}\n"
	config := func(file string) rig.Config {
		return rig.Config{Global: "servers {\ntrusted_proxies static 127.0.0.1\n}", File: fmt.Sprintf(file, site.URL, site.Block(), hubPort, inner)}
	}
	const hub = "http://hub.localhost:%[3]d {\nwordpress_mcp_hub\n}\n"
	node := site.Serve(config(hub + "%[1]s {\nwordpress_mcp " + writes + "%[2]s\n}\n"))
	connection := node.Token(site.Editor, "--tiers", "read,write")
	_, agent := hubOf(node, connection)
	draft := rig.Args{"site": site.URL, "title": "Draft"}
	agent.Call("create_post", draft)

	for name, c := range map[string]struct{ file, want string }{
		"a second block for the staff": {
			hub + "%[1]s {\nwordpress_mcp\n%[2]s\n}\nhttp://staff.localhost:%[4]d {\nwordpress_mcp " + writes + "%[2]s\n}\n", "unknown_tool"},
		"a block on another interface": {
			hub + "http://:%[4]d {\nbind 127.0.0.99\nwordpress_mcp " + writes + "%[2]s\n}\n", "site_unavailable"},
		"a block that takes a client certificate": {
			hub + "https://staff.localhost:%[4]d {\ntls {\nclient_auth {\nmode require\n}\n}\nwordpress_mcp " + writes + "%[2]s\n}\n", "site_unavailable"},
	} {
		node.Reload(config(c.file))
		if got := hubReason(t, agent.AcrossReloads().TryCall("create_post", draft)); got != c.want {
			t.Errorf("with %s, the reason is %q and not %s", name, got, c.want)
		}
	}

	// Behind two proxies, the header's last address is the inner one's.
	shared := fmt.Sprint("http://hub.localhost:", site.Port)
	node.Reload(config(shared + " {\nwordpress_mcp_hub\n}\n%[1]s {\nroute {\n@office client_ip 10.0.0.0/8\nwordpress_mcp @office " + writes + "wordpress_mcp\n}\n%[2]s\n}\n"))
	for forwarded, want := range map[string]string{"10.0.0.5": "", "198.51.100.1, 10.0.0.5": "unknown_tool"} {
		direct := node.Client().Bearer(connection.Token).Header("X-Forwarded-For", forwarded).AcrossReloads()
		rig.Equal(t, "directly for "+forwarded, hubReason(t, direct.TryCall("create_post", rig.Args{"title": "Draft"})), want)
		rig.Equal(t, "for "+forwarded, hubReason(t, agent.At(shared+"/mcp").Header("X-Forwarded-For", forwarded).TryCall("create_post", draft)), want)
	}
}
