package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

// maxFleetCommand is the most that a command for all sites may take.
const maxFleetCommand = 2 * time.Second

var siteRows = []namedRow{
	{"sites_file", func(b *bench) { b.listFleet("sites_file", "") }},
	{"sites_redis", func(b *bench) { b.listFleet("sites_redis", b.redis()) }},
}

// listFleet times the commands that list a fleet in which each site has a token, and has been called.
func (b *bench) listFleet(name, app string) {
	defer b.endRow()
	node := b.serve(rig.Config{App: app, File: fmt.Sprintf("http://*.fleet.test:%d {\nwordpress_mcp {\n%s\n}\n%s\n}", b.site.Port, directive, b.upstream.block())})
	for i := range *fleetSize {
		b.joinFleet(node, i)
	}
	for _, command := range [][]string{{"site", "list"}, {"connection", "list", "--all-sites"}} {
		seconds := make([]float64, *rounds)
		for i := range seconds {
			start := time.Now()
			listed := node.Wpmcp(command...).OK().Stdout
			if seconds[i] = time.Since(start).Seconds(); strings.Count(listed, ".fleet.test") != *fleetSize {
				b.t.Fatalf("%s: %v lists %d of %d sites", name, command, strings.Count(listed, ".fleet.test"), *fleetSize)
			}
		}
		took, most := median(seconds), maxFleetCommand.Seconds()
		fmt.Printf("%-15s %d sites: `%s` takes %.2f s (%s)\n", name, *fleetSize, strings.Join(command, " "), took, verdict(most, took < most))
	}
}
