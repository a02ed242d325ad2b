package oauth

import (
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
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

func refusedRecord(req *gateway.Request, refused *fault.Error) audit.Record {
	record := newRecord(req, "", nil)
	record.Outcome, record.Reason = audit.Refused, string(refused.Reason)
	if c := refused.Credential; c != nil {
		record.User, record.Connection, record.Client, record.Tiers = c.User, c.Connection, c.Client, c.Tiers
	}
	return record
}
