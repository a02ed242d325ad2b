package admin

import (
	"context"
	"errors"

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

// ListRecords shows a person who does not manage the site only their own records.
// Of the site it uses no more than the node, the URL and the caller.
func ListRecords(ctx context.Context, s *gateway.Site, request RecordQuery) (audit.Page, error) {
	if !Manages(s) {
		request.User = s.Caller.User.Login
	}
	find := s.Trail.List
	if request.Follow {
		find = s.Trail.Follow
	}
	page, err := find(ctx, audit.Query{Site: s.URL, Filter: request.Filter, Cursor: request.Cursor, Limit: request.Limit})
	if bad, ok := errors.AsType[audit.InputError](err); ok {
		return page, mistake("%s", bad)
	}
	return page, err
}

// VerifyRecords looks for records that were edited, removed or reordered.
func VerifyRecords(ctx context.Context, s *gateway.Site, _ struct{}) (audit.Report, error) {
	if !Manages(s) {
		return audit.Report{}, mistake("only a user with manage_options can verify the trail")
	}
	return s.Trail.Verify(ctx, s.URL)
}
