package oauth

import (
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// newRecord starts the record of an act, such as "oauth_refresh". c may be nil.
func newRecord(req *gateway.Request, act string, c *tokens.Connection) audit.Record {
	record := req.NewRecord(audit.EventSignIn)
	record.Door, record.Tool, record.Outcome = tokens.DoorOAuth, act, audit.OK
	if c != nil {
		record.User, record.Connection, record.Client, record.Tiers = c.User, c.ID, c.Name, c.Tiers.Names()
	}
	return record
}

func refusedRecord(req *gateway.Request, c *tokens.Connection, reason string) audit.Record {
	record := newRecord(req, "", c)
	record.Outcome, record.Reason = audit.Refused, reason
	return record
}
