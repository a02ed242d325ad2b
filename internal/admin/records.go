package admin

import (
	"context"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
)

// RecordQuery asks for one page of a site's records.
type RecordQuery struct {
	audit.Filter
	Cursor string `json:"cursor,omitzero"`
	Limit  int    `json:"limit,omitzero"`
	// Follow asks for the records after Cursor, the oldest first, instead of those before it.
	Follow bool `json:"follow,omitzero"`
}

// OwnRecords says which records are the signed-in person's. A record holds a login name, which a deleted user may have had.
func OwnRecords(req *gateway.Request) (login string, since time.Time) {
	return req.Caller.User.Login, req.Caller.User.Since()
}

// ListRecords shows a person who does not manage the site only their own records.
// Of the site it uses no more than the node, the URL and the caller.
func ListRecords(ctx context.Context, req *gateway.Request, request RecordQuery) (audit.Page, error) {
	request.OwnOnly = !IsOperator(req)
	if !Manages(req) {
		var since time.Time
		if request.User, since = OwnRecords(req); since.After(request.Since) {
			request.Since = since
		}
	}
	find := req.Trail.List
	if request.Follow {
		find = req.Trail.Follow
	}
	return find(ctx, audit.Query{Site: req.URL, Filter: request.Filter, Cursor: request.Cursor, Limit: request.Limit})
}

// VerifyRecords looks for records that were edited, removed or reordered.
func VerifyRecords(ctx context.Context, req *gateway.Request, _ struct{}) (audit.Report, error) {
	if !Manages(req) {
		return audit.Report{}, mistake("only a user with manage_options can verify the trail")
	}
	return req.Trail.Verify(ctx, req.URL)
}
