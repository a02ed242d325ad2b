package cli

import (
	"fmt"
	"io"
	"runtime"

	"github.com/caddyserver/caddy/v2"
	"github.com/spf13/cobra"

	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
)

var _ = addCommand("version", func() *cobra.Command {
	return &cobra.Command{
		Short: "Prints this binary's version of the gateway", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			caddyVersion, _ := caddy.Version()
			versions := map[string]string{"version": mcp.Version(), "caddy": caddyVersion, "go": runtime.Version()}
			return printResult(cmd, versions, func(w io.Writer, v map[string]string) {
				fmt.Fprintf(w, "caddy-wpmcp %s (Caddy %s, %s)\n", v["version"], v["caddy"], v["go"])
			})
		},
	}
})
