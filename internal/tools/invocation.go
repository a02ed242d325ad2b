package tools

import "github.com/caddywpmcp/caddy-wpmcp/internal/change"

// Invocation names a tool and its arguments: one step of a change set, as a caller would send it.
type Invocation = change.Invocation
