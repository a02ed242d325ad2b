package cli

import (
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
)

var _ = operation[struct{}, site.Loss]{
	name: "store accept-loss", short: "Starts afresh with a store that has lost data, on all nodes; deletes nothing",
	noSite: true, run: onNode(admin.AcceptLoss), print: printLoss,
}.register()

func printLoss(w io.Writer, loss site.Loss) {
	const repeat = "go on with what the store now holds. Repeat any pause, revocation or ban that should still hold."
	if at := slices.Index(loss.Sites, ""); at >= 0 {
		loss.Sites[at] = "(the list of banned clients)"
	}
	switch {
	case loss.Store:
		fmt.Fprintln(w, "All sites", repeat)
	case len(loss.Sites) > 0:
		fmt.Fprintf(w, "These sites %s\n%s\n", repeat, strings.Join(loss.Sites, "\n"))
	default:
		fmt.Fprintln(w, "No loss was found.")
	}
}
