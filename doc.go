// Package wpmcp adds the wordpress_mcp directive to Caddy: an MCP endpoint, with its own policy, in front of an
// unmodified WordPress. Import it, or name it to xcaddy, for that effect.
package wpmcp

import _ "github.com/caddywpmcp/caddy-wpmcp/caddymcp/cli" // Registers the commands, and imports the modules.
