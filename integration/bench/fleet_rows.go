package main

import (
	"flag"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

var fleetSize = flag.Int("sites", 5000, "the `number` of sites in the fleet row")

// The most that a fleet may take.
const (
	maxSiteKB = 20
	maxReload = time.Second
)

var fleetRows = []row{{"fleet", "the same calls on one site", 0.9, fleet}}

// fleet serves many sites from one block, each with a token of its own, and calls them in turn.
func fleet(b *bench) pair {
	config := rig.Config{File: fmt.Sprintf("http://*.fleet.test:%d {\nwordpress_mcp {\n%s\n}\n%s\n}", b.site.Port, directive, b.upstream.block())}
	single, many := b.serve(config), b.serve(config)
	only, check := b.joinFleet(single, 0)

	// The first site pays for what all share.
	first, _ := b.joinFleet(many, 0)
	requests := []template{first}
	before := liveKB(many)
	for i := 1; i < *fleetSize; i++ {
		request, _ := b.joinFleet(many, i)
		requests = append(requests, request)
	}
	siteKB := (liveKB(many) - before) / float64(max(1, *fleetSize-1))

	reloads := make([]float64, *rounds)
	for i := range reloads {
		start := time.Now()
		many.Reload(config)
		reloads[i] = time.Since(start).Seconds()
	}
	reload := median(reloads)

	inTurn := func(to []byte, serial int64) []byte { return requests[serial%int64(len(requests))].next(to, serial) }
	return pair{
		baseline: repeat(single.Address(), gatewayConnections, only, check),
		subject:  workload{many.Address(), gatewayConnections, func() conversation { return conversation{inTurn, check} }},
		node:     many,
		note: fmt.Sprintf("%d sites: %.1f KB of live memory each (%s); `caddy reload` takes %.2f s (%s)",
			*fleetSize, siteKB, verdict(maxSiteKB, siteKB <= maxSiteKB), reload, verdict(maxReload.Seconds(), reload < maxReload.Seconds())),
	}
}

// joinFleet makes a site's token and uses it once. It asks the admin API, since a command for each site would take minutes.
func (b *bench) joinFleet(node *rig.Node, number int) (template, func(int, []byte) error) {
	site := fmt.Sprintf("http://site%d.fleet.test:%d", number, b.site.Port)
	token := node.AdminAPI(http.MethodPost, "/wordpress_mcp/token/create?site="+url.QueryEscape(site),
		rig.Args{"user": b.site.Editor.Login, "password": b.site.Editor.AppPassword, "name": "bench"}).Expect(http.StatusOK).JSON().Str("token")
	// A connection that stayed open would count as the site's memory.
	agent, post := node.Client().On(site).Bearer(token).Header("Connection", "close"), rig.Args{"id": b.posts[0]}
	first := agent.TryCall("get_post", post).Expect(http.StatusOK, lastWords)
	return newTemplate(b.t, agent.CallRequest("get_post", post), bearer(token)), expectLike(first.Body)
}

func liveKB(node *rig.Node) float64 { return float64(node.LiveBytes()) / 1000 }
