package oauth

import (
	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// newRecord starts the record of an act, such as "oauth_refresh". c may be nil.
func newRecord(s *gateway.Site, act string, c *tokens.Connection) audit.Record {
	record := s.NewRecord(audit.EventSignIn)
	record.Door, record.Tool, record.Outcome = tokens.DoorOAuth, act, audit.OK
	if c != nil {
		record.User, record.Connection, record.Client, record.Tiers = c.User, c.ID, c.Name, c.Tiers.Names()
	}
	return record
}

func refusedRecord(s *gateway.Site, c *tokens.Connection, reason string) audit.Record {
	record := newRecord(s, "", c)
	record.Outcome, record.Reason = audit.Refused, reason
	return record
}
