package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/pflag"

	"github.com/caddywpmcp/caddy-wpmcp/caddymcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
)

var _ = operation[admin.Pausing, admin.Pauses]{
	name: "pause", short: "Stops a site's endpoint and its jobs, on all nodes",
	flags: func(flags *pflag.FlagSet, request *admin.Pausing) {
		flags.BoolVar(&request.Writes, "writes", false, "stop only changes")
	},
	run: on(orHub((*caddymcp.App).KeptSite), admin.Pause), print: printPauses,
	allSites: &allSites[admin.Pausing, admin.Pauses]{takes: isCurrent, first: admin.PauseAllSites, inStore: admin.FollowPause},
}.register()

var _ = operation[struct{}, admin.Pauses]{
	name: "resume", short: "Lifts the operator's pause",
	run: on(orHub((*caddymcp.App).KeptSite), admin.Resume), print: printPauses,
	allSites: &allSites[struct{}, admin.Pauses]{takes: isCurrent, first: admin.ResumeAllSites, inStore: admin.FollowResume},
}.register()

// isCurrent leaves out what is kept of an installation that another has replaced. A site that has left this node's
// configuration stays in, since another node may serve it.
func isCurrent(_ context.Context, _ *caddymcp.App, site string) bool {
	return !strings.Contains(site, "#")
}

func printPauses(w io.Writer, pauses admin.Pauses) {
	states := map[site.Pause]string{site.Running: "running", site.PauseWrites: "read-only", site.PauseAll: "paused"}
	fmt.Fprintf(w, "%s is %s.\n", pauses.Site, states[pauses.Operator])
	if pauses.Owner != site.Running {
		fmt.Fprintf(w, "But its owner has set it to %s in the console, and that holds too.\n", states[pauses.Owner])
	}
	printWarnings(pauses.Warnings)
}

var _ = operation[admin.Unlocking, admin.Unlocked]{
	name: "unlock", short: "Lifts a site's lockouts, on all nodes",
	flags: func(flags *pflag.FlagSet, request *admin.Unlocking) {
		flags.StringVar(&request.User, "user", "", "only those of this user name")
		flags.StringVar(&request.IP, "ip", "", "only those of this address")
	},
	run:   on(orHub((*caddymcp.App).KeptSite), admin.Unlock),
	print: func(w io.Writer, unlocked admin.Unlocked) { fmt.Fprintf(w, "Lockouts lifted: %d\n", unlocked.Lifted) },
}.register()
