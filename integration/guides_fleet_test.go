package integration

import (
	"net/http"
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

var guidesOfAFleet = []guide{{"many-sites.md", guideManySites}}

func guideManySites(t *testing.T, r *guideReader) {
	a, b := r.node.Site, r.others[0]
	r.fill["/srv/a"], r.fill["/srv/b"] = a.Root, b.Root
	r.follow("List the sites")
	onA := fleetAgent(r.node, a, a.Editor, "read,write")
	onA.Call("create_post", exampleDraft)
	onA.On(b.URL).RPC("ping", nil).Expect(http.StatusUnauthorized)
}
