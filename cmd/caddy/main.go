// Command caddy is Caddy with its standard modules and the WordPress MCP gateway.
package main

import (
	_ "time/tzdata" // Sites name their time zone, and a minimal host may have no zone files.

	caddycmd "github.com/caddyserver/caddy/v2/cmd"
	_ "github.com/caddyserver/caddy/v2/modules/standard"

	_ "github.com/caddywpmcp/caddy-wpmcp"
)

func main() {
	caddycmd.Main()
}
