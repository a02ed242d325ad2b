package integration

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

// policyChanges follows the changes of policy on one site's trail.
type policyChanges struct {
	t    *testing.T
	site string
	all  []string
}

// grow waits for more changes, and requires that no others have come before them.
func (p *policyChanges) grow(node *rig.Node, more ...string) {
	p.t.Helper()
	p.all = append(p.all, more...)
	var got []string
	rig.Eventually(p.t, fmt.Sprint("the changes ", more), func() bool {
		got = nil
		for _, r := range slices.Backward(node.Wpmcp("audit", "list", "--json", "--tool", "policy_change", "--site", p.site).JSON().List("")) {
			got = append(got, r.Want(rig.Args{"event": "admin", "door": "config"}).Str("target")+" "+r.Str("detail"))
		}
		return len(got) >= len(p.all)
	})
	rig.Equal(p.t, "the changes of "+p.site, got, p.all)
}

func TestChangesOfPolicyAreOnTheTrail(t *testing.T) {
	t.Parallel()
	site := rig.NewSite(t)

	t.Run("one node", func(t *testing.T) {
		site, changes := site.For(t), policyChanges{t: t, site: site.URL}
		config := func(options, secret string) rig.Config {
			return rig.Config{Options: options + "\noauth {\nclient app {\nredirect_uris https://app.example/back\nsecret " + secret + "\n}\n}"}
		}
		const secret, wider = "hush-hush-hush-hush", "allow write publish\ntrusted_ips any\nprivacy off"
		node := site.Serve(config("allow write\ntrusted_ips 127.0.0.1", secret))
		node.Token(site.Editor)
		node.Reload(config(wider, secret+"2"))
		changes.grow(node, "option:allow added publish", "option:oauth changed clients app secret (hidden)", "option:privacy added off", "option:trusted_ips added any; removed 127.0.0.1")

		// Neither other spelling nor a load that fails is a change. A restart is one too.
		node.Reload(config("privacy off\ntrusted_ips any\nallow publish,write", secret+"2"))
		failing := config("lockdown", secret)
		failing.File = "http://:" + fmt.Sprint(site.Port) + " {\nbind unix//nowhere/at/all.sock\nwordpress_mcp\n}"
		node.TryReload(failing).Fails("all.sock")
		node.Configure(config(wider+"\nrequire_approval publish", secret+"2"))
		node.Restart()
		changes.grow(node, "option:require_approval added publish")

		node.Reload(rig.Config{File: "http://other.test:" + fmt.Sprint(site.Port) + " {\nwordpress_mcp\n}"})
		changes.grow(node, "option:enabled added off")
		rig.Contains(t, node.Wpmcp("audit", "list", "--site", site.URL, "--target", "option:allow").OK().Stdout, "option:allow added publish")
		node.Wpmcp("audit", "verify", "--site", site.URL).OK()
		rig.Lacks(t, node.Log(), "hush")
	})

	t.Run("a fleet on two nodes", func(t *testing.T) {
		site, redis := site.For(t), redistest.Start(t)
		config := func(rows, gold string) rig.Config {
			return rig.Config{Global: "debug", App: "store redis " + redis.URL + "\nsecret " + redisSecret, File: fmt.Sprintf(`http://:%d {
				map {host} {site_url} {site_plan} {site_calls} {
					%s
				}
				wordpress_mcp {
					url {site_url}
					rate_limit site {site_calls} 1m
					profile gold {
						%s
					}
					use_profile {site_plan}
				}
			}`, site.Port, rows, gold)}
		}
		const rows = "a.test http://a.test %s\nb.test http://b.test %s"
		first := config(fmt.Sprintf(rows, `"" 10`, "gold 10"), "privacy off")
		nodes := []*rig.Node{site.Serve(first), site.Serve(first)}
		a, b := policyChanges{t: t, site: "http://a.test"}, policyChanges{t: t, site: "http://b.test"}
		for _, changes := range []*policyChanges{&a, &b} {
			nodes[0].Wpmcp("pause", "--writes", "--site", changes.site).OK()
		}
		loads := 1
		awaitLoads := func() {
			for _, node := range nodes {
				rig.Eventually(t, "a node to compare policies", func() bool { return strings.Count(node.Log(), "each site's policy is stored") >= loads })
			}
		}
		awaitLoads()
		reload := func(config rig.Config) {
			for _, node := range nodes {
				node.Reload(config)
			}
			loads++
			awaitLoads()
		}
		reload(config(fmt.Sprintf(rows, `"" 10`, "gold 10"), "privacy strict"))
		b.grow(nodes[1], "option:privacy added strict; removed off")
		reload(config(fmt.Sprintf(rows, "gold 20", "gold 10"), "privacy strict"))
		a.grow(nodes[1], "option:privacy added strict", "option:rate_limits added count 20, per site, window 1m; removed count 10, per site, window 1m", "option:use_profile added gold")
		reload(config("a.test http://a.test gold 20", "privacy strict"))
		b.grow(nodes[0], "option:enabled added off")
		a.grow(nodes[0])
	})
}
