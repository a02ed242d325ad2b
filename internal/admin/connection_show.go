package admin

import (
	"context"
	"errors"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// ConnectionQuery names a connection, or an application password as "app:" and its uuid, and a period.
type ConnectionQuery struct {
	ID    string    `json:"id"`
	Since time.Time `json:"since,omitzero"`
	Until time.Time `json:"until,omitzero"`
}

// ConnectionReport is what a connection did, as far back as the trail goes.
type ConnectionReport struct {
	ID   string `json:"id"`
	Site string `json:"site"`
	// Connection is absent for an application password, and once an ended connection has been forgotten.
	Connection  *Connection `json:"connection,omitzero"`
	Revoked     time.Time   `json:"revoked,omitzero"`
	audit.Usage `json:",embed"`
}

// ShowConnection sums up a connection's records, also after it has ended. It asks nothing of WordPress.
func ShowConnection(ctx context.Context, req *gateway.Request, query ConnectionQuery) (ConnectionReport, error) {
	report := ConnectionReport{ID: normalID(query.ID), Site: req.URL}
	if !IsOperator(req) || report.ID == "" {
		return ConnectionReport{}, noConnection(req, query.ID)
	}
	connections := req.Manager(req.WordPress)
	c, err := connections.Get(ctx, report.ID)
	if err == nil {
		report.Connection, report.Revoked = new(view(req, &c)), c.Revoked
	} else if !errors.Is(err, tokens.ErrNoConnection) {
		return ConnectionReport{}, err
	}
	report.Usage, err = req.Trail.Usage(ctx, req.URL, audit.Filter{Connection: report.ID, Since: query.Since, Until: query.Until})
	if err == nil && report.Connection == nil && report.First.IsZero() {
		return ConnectionReport{}, noConnection(req, query.ID)
	}
	return report, err
}
