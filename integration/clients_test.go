package integration

import (
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// These clients were written elsewhere, and check each reply against their own reading of the specification.

func TestClientsInTypeScript(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t, rig.HTTPS)
	node := site.Gateway(allowAll)
	token := node.Token(site.Admin, "--tiers", "read,pii,write,publish,dangerous").Token
	agent := node.Client().Bearer(token)

	for client, version := range map[string]string{"v1": rig.Legacy, "v2": rig.Legacy, "v2-modern": rig.Modern} {
		t.Run(client, func(t *testing.T) {
			got := rig.NodeJS(t, "list-and-call.mjs", client, agent.URL, token).JSON()
			got.Want(rig.Args{"version": version, "tools": agent.For(t).Tools(), "refusal.isError": true, "errors": []string{}})
			rig.Contains(t, got.Str("post.content.0.text"), "Hello world!")
		})
	}
	for _, era := range []string{"legacy", "modern"} {
		t.Run("inspector "+era, func(t *testing.T) {
			inspect := func(args ...string) rig.Output {
				return rig.NodeJS(t, "mcp-inspector", append([]string{
					"--cli", agent.URL, "--protocol-era", era, "--connect-timeout", "0", "--header", "Authorization: Bearer " + token,
				}, args...)...)
			}
			list := inspect("--method", "tools/list", "--strict")
			list.JSON().Want(rig.Args{"tools.*.name": agent.For(t).Tools()})
			rig.Equal(t, "complaints about the schemas", list.Stderr, "")
			rig.Contains(t, inspect("--method", "tools/call", "--tool-name", "get_post", "--tool-arg", "id=1").JSON().Str("content.0.text"), "Hello world!")
		})
	}
}
