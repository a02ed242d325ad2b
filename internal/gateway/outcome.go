package gateway

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// unknownToolError is a tool that does not exist or is not offered. Only the record tells the two apart.
type unknownToolError struct{ name, reason string }

func (u *unknownToolError) Error() string {
	return fmt.Sprintf("Unknown tool: %.100q. tools/list names the tools.", u.name)
}

// recorded is a refusal that has its record already.
type recorded struct{ error }

func (r recorded) Unwrap() error { return r.error }

func (r *run) record() audit.Record {
	record := r.site.NewRecord(audit.EventCall)
	record.Time, record.Tool, record.Target, record.Change = r.began, r.name, r.call.Target, r.call.Change
	record.Detail = strings.Join(slices.DeleteFunc(append([]string{r.call.Detail}, r.notes...), func(note string) bool { return note == "" }), "; ")
	if r.call.Tool != nil {
		record.Tiers = r.call.Tiers().Names()
	}
	return record
}

// finish records the call's outcome, and turns a failure into what the caller sees.
func (r *run) finish(result tools.Result, err error) (tools.Result, error) {
	record := r.record()
	record.Outcome, record.Duration = audit.OK, time.Since(r.began)
	if err != nil {
		failure, whole := r.site.describe(err, r.changed)
		record.Outcome, record.Reason = outcomeOf(failure), failure.Reason
		if result, err = r.site.failed(failure), nil; whole != nil {
			err = recorded{whole}
		}
	} else if result.IsError {
		record.Outcome, record.Reason = audit.Error, "tool_error"
	}
	if r.intent == nil {
		r.site.Record(record)
	} else {
		r.site.Finish(*r.intent, record)
	}
	return result, err
}

func outcomeOf(failure *tools.Error) string {
	if failure.Refused {
		return audit.Refused
	}
	return audit.Error
}

// describe puts any error of a call into words that its caller may see. whole is set when the error ends the request.
func (s *Site) describe(err error, changed bool) (failure *tools.Error, whole error) {
	if unknown, ok := errors.AsType[*unknownToolError](err); ok {
		return tools.Refuse(unknown.reason, "%v", unknown), unknown
	}
	if denial, ok := errors.AsType[*tokens.Denial](err); ok {
		return tools.Refuse(denial.Reason, "%v", denial), denial
	}
	if refusal, ok := errors.AsType[*mcp.Error](err); ok {
		return tools.Refuse(refusal.Data.Reason, "%v", refusal), refusal
	}
	if own, ok := errors.AsType[*tools.Error](err); ok {
		return &tools.Error{Reason: own.Reason, Message: err.Error(), Refused: own.Refused, Fields: own.Fields}, nil
	}
	if down := s.storeFault(err); down != nil {
		if changed {
			down.Message += " WordPress may have been changed already, so check before you repeat the call."
		}
		return tools.Fail(down.Data.Reason, "%v", down), down
	}
	if refusal, ok := errors.AsType[*wordpress.Error](err); ok {
		// WordPress and its plugins quote users' data in their messages.
		return tools.Fail("wordpress_refused", "%s", strings.Replace(err.Error(), refusal.Message, policy.Hidden.Text(refusal.Message), 1)), nil
	}
	if fault, ok := errors.AsType[*wordpress.Fault](err); ok {
		s.logFault(fault)
		return tools.Fail(string(fault.Cause), "%v", err), nil
	}
	if errors.Is(err, context.Canceled) {
		return tools.Fail("cancelled", "The call was cancelled."), nil
	}
	s.Config.Log.Error("call failed", zap.String("site", s.URL), zap.String("request_id", s.RequestID), zap.Error(err))
	return tools.Fail("internal_error", "The gateway failed. Its log has the cause, under this request's id."), nil
}

// failed is the result of a call that failed.
func (s *Site) failed(failure *tools.Error) tools.Result {
	fields := map[string]string{"error": failure.Message, "reason": failure.Reason, "request_id": s.RequestID}
	maps.Copy(fields, failure.Fields)
	result, _ := tools.Reply(fields) // A map of strings always encodes.
	result.IsError = true
	return result
}
