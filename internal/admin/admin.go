// Package admin holds the operations on a site, written once for the commands, the admin API and the console.
//
// Each takes a request, whose actor is the operator, who may do anything, or a person in the console.
package admin

import (
	"context"
	"fmt"
	"time"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
)

// mistake is an error in what was asked, as opposed to a failure.
func mistake(format string, args ...any) error { return fault.BadRequest.Errorf(format, args...) }

// IsOperator reports whether the operator is asking.
func IsOperator(req *gateway.Request) bool { return req.Actor == gateway.Operator }

// Manages reports whether whoever is asking may see and change the whole site.
func Manages(req *gateway.Request) bool {
	return IsOperator(req) || req.Actor == gateway.Person && req.Caller.User.Can("manage_options")
}

// Sees reports whether whoever is asking may see what was stored at a time under a WordPress user's id.
func Sees(req *gateway.Request, userID int, at time.Time) bool {
	return Manages(req) || req.Actor == gateway.Person && req.Caller.User.Owns(userID, at)
}

// act does an administrative act, after its record is stored. action is its name, such as "token_create".
func act(ctx context.Context, req *gateway.Request, action, target string, do func(ctx context.Context, record *audit.Record) error) error {
	record := newRecord(req, action, target)
	intent, err := req.Trail.Begin(ctx, record)
	if err != nil {
		return err
	}
	return perform(ctx, req, intent, record, do)
}

// restrict is act for one that only takes access away, and so goes ahead even if its record must wait for the store.
func restrict(ctx context.Context, req *gateway.Request, action, target string, do func(ctx context.Context, record *audit.Record) error) error {
	record := newRecord(req, action, target)
	intent, err := req.Trail.Begin(ctx, record)
	if err != nil {
		intent = audit.Intent{}
	}
	return perform(store.Urgent(ctx), req, intent, record, do)
}

// Reach says how far a pause or a revocation has come.
type Reach struct {
	// Pending means that it holds on this node alone, until the store takes it.
	Pending  bool     `json:"pending"`
	Warnings []string `json:"warnings,omitempty"`
}

// hold applies on this node what the store has refused with cause.
func hold(req *gateway.Request, record *audit.Record, more site.Hold, cause error) Reach {
	err := req.Hold(more)
	record.Detail = "pending: held on one node"
	req.Endpoint.Log.Warn("a pause or revocation holds on this node alone until the store takes it", zap.String("site", req.URL), zap.Error(cause))
	warnings := []string{"This holds on this node only, since the store did not take it. It reaches any other nodes as soon as the store does."}
	if err != nil {
		warnings = append(warnings, "It could not be saved on this node either, so repeat it if Caddy restarts before then.")
	}
	if IsOperator(req) {
		warnings = append(warnings, fmt.Sprint("Until then, run this on each node. Cause: ", cause))
	}
	return Reach{Pending: true, Warnings: warnings}
}

func newRecord(req *gateway.Request, action, target string) audit.Record {
	record := req.NewRecord(audit.EventAdmin)
	record.Tool, record.Target = action, target
	if IsOperator(req) {
		record.Door = "admin_api"
	}
	return record
}

// operatorRecord is newRecord for an act that no request to a site stands behind.
func operatorRecord(action, target string) audit.Record {
	return audit.Record{Time: time.Now(), RequestID: gateway.NewRequestID(), Event: audit.EventAdmin, Door: "admin_api", Tool: action, Target: target}
}

func perform(ctx context.Context, req *gateway.Request, intent audit.Intent, record audit.Record, do func(context.Context, *audit.Record) error) error {
	err := do(context.WithoutCancel(ctx), &record)
	req.Finish(intent, finished(record, err))
	return err
}

// finished gives a record its outcome.
func finished(record audit.Record, err error) audit.Record {
	record.Outcome, record.Duration = audit.OK, time.Since(record.Time)
	if fault.Is(err, fault.BadRequest) {
		record.Outcome, record.Reason = audit.Refused, string(fault.BadRequest)
	} else if err != nil {
		record.Outcome, record.Reason = audit.Error, string(fault.Failed)
	}
	return record
}
