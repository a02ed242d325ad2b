package tools

import "github.com/caddywpmcp/caddy-wpmcp/internal/schema"

// IdempotencyArg is an argument of every tool that changes something. The gateway takes it out before the tool runs.
var IdempotencyArg = schema.String("idempotency_key", "Any unique text. Repeating the call with it returns the first result and changes nothing.").MaxLength(200)
