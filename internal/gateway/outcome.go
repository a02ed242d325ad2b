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
	"github.com/caddywpmcp/caddy-wpmcp/internal/change"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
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

func (c *call) record() audit.Record {
	record := c.req.NewRecord(audit.EventCall)
	record.Time, record.Tool, record.Target = c.began, c.name, c.Target
	record.Detail = strings.Join(slices.DeleteFunc(append([]string{c.Detail}, c.notes...), func(note string) bool { return note == "" }), "; ")
	if c.Tool != nil {
		record.Tiers = c.Tiers().Names()
	}
	if at := slices.IndexFunc(c.outcomes, func(o *change.Outcome) bool { return o.ChangeID != "" }); at >= 0 {
		if record.Target = c.outcomes[at].Target(); c.outcomes[at].Final == "" {
			record.Change = c.outcomes[at].ChangeID
		}
	}
	return record
}

// finish records the call's outcome, and turns a failure into what the caller sees.
func (c *call) finish(result tools.Result, err error) (tools.Result, error) {
	if c.meter.SignedOut {
		c.req.Caller.Invalidate()
	}
	record := c.record()
	record.Outcome, record.Duration = audit.OK, time.Since(c.began)
	if err != nil {
		failure, whole := c.req.describe(err, c.outcomes.Changed())
		record.Outcome, record.Reason = outcomeOf(failure), string(failure.Reason)
		if result, err = c.req.failed(failure), nil; whole != nil {
			err = recorded{whole}
		}
	} else if result.IsError {
		record.Outcome, record.Reason = audit.Error, "tool_error"
	}
	if c.intent == nil {
		c.req.Record(record)
	} else {
		c.req.Finish(*c.intent, record)
	}
	return result, err
}

func outcomeOf(failure *fault.Error) string {
	if failure.Refused {
		return audit.Refused
	}
	return audit.Error
}

// describe puts any error of a call into words that its caller may see. whole is set when the error ends the request.
func (req *Request) describe(err error, changed bool) (failure *fault.Error, whole error) {
	if unknown, ok := errors.AsType[*unknownToolError](err); ok {
		return fault.Refuse(unknown.reason, "%v", unknown), unknown
	}
	if denial, ok := errors.AsType[*tokens.Denial](err); ok {
		return fault.Refuse(denial.Reason, "%v", denial), denial
	}
	if refusal, ok := errors.AsType[*mcp.Error](err); ok {
		return fault.Refuse(refusal.Data.Reason, "%v", refusal), refusal
	}
	if own, ok := errors.AsType[*fault.Error](err); ok {
		return &fault.Error{Reason: own.Reason, Message: err.Error(), Refused: own.Refused, Fields: own.Fields}, nil
	}
	if full, ok := errors.AsType[*memory.Error](err); ok {
		if full.Wait > 0 { // As over a quota, the client's HTTP layer can wait. Otherwise the model must ask for less.
			whole = mcp.NoMemory(full)
		}
		return fault.Refuse(full.Reason, "%v", full), whole
	}
	if errors.Is(err, store.ErrFull) {
		return storageFull(err), nil
	}
	if down := req.storeFault(err); down != nil {
		if changed {
			down.Message += " WordPress may have been changed already, so check before you repeat the call."
		}
		return fault.Fail(down.Data.Reason, "%v", down), down
	}
	if refusal, ok := errors.AsType[*wordpress.Error](err); ok {
		// WordPress and its plugins quote users' data in their messages.
		return fault.WordPressRefused.Errorf("%s", strings.Replace(err.Error(), refusal.Message, policy.Hidden.Text(refusal.Message), 1)), nil
	}
	if failure, ok := errors.AsType[*wordpress.Fault](err); ok {
		req.logFault(failure)
		return fault.Fail(string(failure.Cause), "%v", err), nil
	}
	if errors.Is(err, context.Canceled) {
		return fault.Cancelled.Errorf("The call was cancelled."), nil
	}
	req.Endpoint.Log.Error("call failed", zap.String("site", req.URL), zap.String("request_id", req.RequestID), zap.Error(err))
	return fault.InternalError.Errorf("The gateway failed. Its log has the cause, under this request's id."), nil
}

// failed is the result of a call that failed.
func (req *Request) failed(failure *fault.Error) tools.Result {
	fields := map[string]string{"error": failure.Message, "reason": string(failure.Reason), "request_id": req.RequestID}
	maps.Copy(fields, failure.Fields)
	result, _ := tools.Reply(fields) // A map of strings always encodes.
	result.IsError = true
	return result.Result
}

// storageFull words an error that wraps store.ErrFull, and keeps what was added to it.
func storageFull(err error) *fault.Error {
	words := fmt.Sprintf("The call was refused, because this user's share of the site's storage has no room for what the gateway must keep of it, "+
		"such as its undo copy. Reading still works, and so does undo_change without an idempotency_key. Room comes back as changes grow older than %.0f days, "+
		"or the operator can raise `site_storage`.", change.Protected.Hours()/24)
	return fault.StorageFull.Errorf("%s", strings.Replace(err.Error(), store.ErrFull.Error(), words, 1))
}
