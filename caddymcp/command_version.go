package caddymcp

import (
	"fmt"
	"os"
	"runtime"

	"github.com/caddyserver/caddy/v2"
	"github.com/go-json-experiment/json"
	"github.com/spf13/cobra"

	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
)

var _ = addCommand("version", func() *cobra.Command {
	return &cobra.Command{
		Short: "Prints this binary's version of the gateway", Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			caddyVersion, _ := caddy.Version()
			text := fmt.Appendf(nil, "caddy-wpmcp %s (Caddy %s, %s)", mcp.Version(), caddyVersion, runtime.Version())
			if wantsJSON(cmd) {
				// A map of strings always encodes.
				text, _ = json.Marshal(map[string]string{"version": mcp.Version(), "caddy": caddyVersion, "go": runtime.Version()}, json.Deterministic(true))
			}
			_, err := os.Stdout.Write(append(text, '\n'))
			return err
		},
	}
})
