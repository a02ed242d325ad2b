package integration

import (
	"net/http"
	"path/filepath"
	"strings"
	"testing"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

func TestGuidesOfAFleet(t *testing.T) {
	t.Parallel()
	a := rig.NewSite(t, rig.HTTPS, rig.Host("a."+guideDomain))
	b := rig.NewSite(t, rig.HTTPS, rig.Host("b."+guideDomain), rig.Port(a.Port))
	node := a.Serve(rig.Config{Plain: true})
	for _, g := range guidesOfAFleet {
		g.followOn(t, node, nil, b)
	}
}

var guidesOfAFleet = []guide{{"many-sites.md", guideManySites}, {"offboard-or-rename.md", guideOffboard}}

func guideManySites(t *testing.T, r *guideReader) {
	a, b := r.node.Site, r.others[0]
	r.fill["/srv/a"], r.fill["/srv/b"] = a.Root, b.Root
	r.follow("List the sites")
	onA, onB := r.node.Token(a.Editor, "--tiers", "read,write"), r.node.Token(b.Editor, "--site", b.URL)
	r.node.Client().Bearer(onA.Token).Call("create_post", exampleDraft)
	r.node.Client().Bearer(onA.Token).On(b.URL).RPC("ping", nil).Expect(http.StatusUnauthorized)
	rig.Contains(t, r.follow("Work on all sites"), a.URL, b.URL)

	b.AddPost(rig.Args{"post_title": "Contact", "post_content": "<p>Call 555 0100</p>"})
	r.fill["ID_ON_A"], r.fill["ID_ON_B"] = onA.ID, onB.ID
	rig.Contains(t, r.follow("Give an agency one token"), `\"failed\":0`, "Call 555 0100")
}

func guideOffboard(t *testing.T, r *guideReader) {
	a, b := r.node.Site, r.others[0]
	passwords := len(b.AppPasswords(b.Editor))
	rig.Contains(t, r.follow("When a customer leaves"), b.URL)
	rig.Contains(t, storageUnpacked(t, storageRead(t, filepath.Join(r.node.Dir, "customer.gz"))), "find_text")
	rig.Equal(t, "application passwords", len(b.AppPasswords(b.Editor)), passwords-1)

	moved := strings.Replace(a.URL, "//a.", "//new.", 1)
	agent := r.node.As(a.Editor).On(moved).AcrossReloads()
	a.PHP(`update_option('home', $args[0]); update_option('siteurl', $args[0]);`, moved)
	r.node.Reload(r.config(r.localise("*.example.com {\nwordpress_mcp\n" + a.Block() + "\n}\n")))
	agent.RPC("ping", nil).Expect(http.StatusUnauthorized)
	r.follow("When a site moves to another URL")
	agent.Call("get_post", firstPost)
	r.node.Wpmcp("audit", "verify", "--site", moved).OK()
}
