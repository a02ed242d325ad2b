package integration

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestPolicyBareDirectiveOnlyReads(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	agent := site.Gateway().Basic(site.Admin)
	for _, tool := range agent.RPC("tools/list", nil).JSON().List("result.tools") {
		// Jobs only run the other tools.
		if name := tool.Str("name"); !strings.HasPrefix(name, "job_") && !tool.Bool("annotations.readOnlyHint") {
			t.Errorf("%s is offered, and changes things", name)
		}
	}
	unknown := agent.TryCall("no_such_tool", nil)
	for _, tool := range []string{"create_post", "list_users"} {
		withheld := agent.TryCall(tool, rig.Args{"title": "x"}).Expect(unknown.Status).JSON()
		withheld.Want(rig.Args{
			"error.code": -32602, "error.data.reason": unknown.JSON().Str("error.data.reason"),
			"error.message": strings.Replace(unknown.JSON().Str("error.message"), "no_such_tool", tool, 1),
		})
	}
}

func TestPolicyListAndCallAgree(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway("allow pii write", "trusted_ips 127.0.0.1", "tools except site_*", "rate_limit off")
	everything := node.Basic(site.Admin)
	calls := map[string]rig.Args{"get_post": firstPost, "list_users": nil, "create_post": {"title": "x"}}

	for name, c := range map[string]struct {
		agent   rig.Client
		refused map[string]string // the tool, and a word of the remedy
	}{
		"all that the site allows": {everything, nil},
		"a token for reading":      {node.As(site.Admin), map[string]string{"list_users": "not granted the pii", "create_post": "not granted the write"}},
		"tiers are no ladder":      {node.As(site.Admin, "write"), map[string]string{"get_post": "not granted the read", "list_users": "pii"}},
		"an untrusted address":     {everything.From("127.0.0.2"), map[string]string{"list_users": "trusted_ips", "create_post": "127.0.0.2"}},
		"a lesser WordPress user":  {node.Basic(site.Editor), map[string]string{"list_users": "list_users"}},
	} {
		t.Run(name, func(t *testing.T) {
			agent := c.agent.For(t)
			listed := agent.Tools()
			for tool, arguments := range calls {
				word, refused := c.refused[tool]
				rig.Equal(t, tool+" is listed", slices.Contains(listed, tool), !refused)
				if !refused {
					agent.Call(tool, arguments)
				} else if reached := site.During(func() { agent.CallError(tool, arguments, word) }); len(reached) > 1 {
					t.Fatalf("a refused %s reached PHP: %+v", tool, reached)
				}
			}
			rig.Equal(t, "site_info is listed", slices.Contains(listed, "site_info"), false)
			agent.TryCall("site_info", nil).Expect(http.StatusOK, "Unknown tool")
		})
	}

	node.Reload(rig.Config{Options: "tools only get_post"})
	rig.Equal(t, "tools", everything.Tools(), []string{"get_post"})
}

func TestPolicyTrustedRanges(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	node := site.Gateway()
	agent := node.Basic(site.Editor).From("127.0.0.2")
	for ranges, trusted := range map[string]bool{
		"any": true, "private_ranges": true, "static 127.0.0.0/30": true, "192.0.2.0/24 127.0.0.2": true,
		"192.0.2.0/24": false, "static 192.0.2.0/24": false, "{env.UNSET}": false,
	} {
		node.Reload(rig.Config{Options: "allow write\ntrusted_ips " + ranges})
		rig.Equal(t, "trusted by "+ranges, slices.Contains(agent.Tools(), "create_post"), trusted)
	}
}

// The proxy is 127.0.0.2. It adds the address that it saw to the end of whatever the client sent.
func TestPolicyForgedAddressGainsNothing(t *testing.T) {
	t.Parallel()
	const office, stranger = "192.0.2.1", "198.51.100.7"
	site := rig.NewSite(t)
	for name, c := range map[string]struct {
		servers string
		proxied bool
	}{
		"no proxy":     {"", false},
		"proxy":        {"trusted_proxies static 127.0.0.2", true},
		"strict proxy": {"trusted_proxies static 127.0.0.2\ntrusted_proxies_strict", true},
	} {
		t.Run(name, func(t *testing.T) {
			node := site.For(t).Serve(rig.Config{
				Global:  "servers {\n" + c.servers + "\n}",
				Options: "allow write\ntrusted_ips " + office + " 127.0.0.2/32\nlockout ip 3 1h",
			})
			via := func(peer string, forwarded ...string) rig.Client {
				return node.Basic(site.Editor).From(peer).Header("X-Forwarded-For", forwarded...)
			}
			trusted := func(agent rig.Client) bool { return slices.Contains(agent.Tools(), "create_post") }
			rig.Equal(t, "a header from a client", trusted(via("127.0.0.3", office)), false)
			if c.proxied {
				rig.Equal(t, "the office, through the proxy", trusted(via("127.0.0.2", office)), true)
				rig.Equal(t, "the proxy's own address", trusted(via("127.0.0.2")), false)
				for _, forged := range [][]string{{office + ", " + stranger}, {office, stranger}, {office + ", [2001:db8::1]:5555"}, {office + ", unknown"}} {
					rig.Equal(t, fmt.Sprintf("trust in %q", forged), trusted(via("127.0.0.2", forged...)), false)
				}
			}

			for i, status := range []int{401, 401, 401, 429} {
				forged := fmt.Sprintf("203.0.113.%d", i+1)
				via("127.0.0.3", forged).Bearer("wrong").RPC("ping", nil).Expect(status)
				via("127.0.0.2", forged+", "+stranger).Bearer("wrong").RPC("ping", nil).Expect(status)
			}
			if c.proxied {
				via("127.0.0.2", "198.51.100.8").Bearer("wrong").RPC("ping", nil).Expect(http.StatusUnauthorized)
				for i, status := range []int{401, 401, 401, 429} {
					via("127.0.0.2", fmt.Sprintf("2001:db8:0:1:%d::1", i+1)).Bearer("wrong").RPC("ping", nil).Expect(status)
				}
				via("127.0.0.2", "2001:db8:0:2::1").Bearer("wrong").RPC("ping", nil).Expect(http.StatusUnauthorized)
			}
		})
	}
}

func TestPolicyAnEmptyListTrustsNobody(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)
	agent := site.Gateway("allow write", "trusted_ips").Basic(site.Editor)
	readsFirstPost(t, agent)
	agent.CallError("create_post", rig.Args{"title": "Draft"}, "trusted_ips")
}
