package gateway

import (
	"context"
	"errors"
	"net/http"

	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Refuse records a refusal of the whole request, and sends it.
func (req *Request) Refuse(w http.ResponseWriter, r *http.Request, err error) {
	req.refusal(w, &mcp.Request{}, err).Send(w, r)
}

// refusal records an error of a request or of one of its messages, and returns what the client is told.
func (req *Request) refusal(w http.ResponseWriter, request *mcp.Request, err error) *mcp.Error {
	record := req.NewRecord(audit.EventRequest)
	if request.Method == "tools/call" {
		record.Event, record.Tool = audit.EventCall, request.Name
	}
	var refusal mcp.Error
	if denial, ok := errors.AsType[*tokens.Denial](err); ok {
		refusal = *mcp.Refusal(denial.Status, denial.Reason, denial.Message)
		refusal.Data.RetryAfter = tokens.Seconds(denial.Wait)
		record.Event, record.Door, record.User, record.Connection = audit.EventSignIn, denial.Door, denial.User, denial.Connection
		req.challenge(w.Header(), denial)
		req.announceLockouts(denial)
	} else if unknown, ok := errors.AsType[*unknownToolError](err); ok {
		refusal = *request.InvalidParams("unknown_tool", "%v", unknown)
	} else {
		refusal = *req.requestError(err)
	}
	refusal.Data.RequestID = req.RequestID
	if _, done := errors.AsType[recorded](err); !done {
		record.Outcome, record.Reason = audit.Refused, refusal.Data.Reason
		req.recordRefusal(record)
	}
	return &refusal
}

func (req *Request) requestError(err error) *mcp.Error {
	if refusal, ok := errors.AsType[*mcp.Error](err); ok {
		return refusal
	}
	if full, ok := errors.AsType[*memory.Error](err); ok {
		return mcp.NoMemory(full)
	}
	if down := req.storeFault(err); down != nil {
		return down
	}
	failure, _ := req.describe(err, false)
	return mcp.Unavailable(string(failure.Reason), failure.Message)
}

// ErrMisconfigured refuses a site whose placeholders gave a value that cannot be used.
var ErrMisconfigured = mcp.Unavailable("misconfigured", "The gateway's settings for this site are wrong. Its log names the setting.")

// storeFault returns the refusal for an error of the store or its keys, and nil for any other error.
func (req *Request) storeFault(err error) *mcp.Error {
	var refusal *mcp.Error
	switch {
	case errors.Is(err, context.Canceled):
		return nil
	case errors.Is(err, keyring.ErrWrongSecret), errors.Is(err, keyring.ErrInvalid):
		refusal = mcp.Unavailable("wrong_secret", "The gateway's secret does not fit its store. The operator must give this node the `secret` that the store was sealed with.")
	case errors.Is(err, store.ErrLost):
		refusal = mcp.Unavailable("store_lost", "The gateway's store has lost data, so the endpoint stays closed until the operator restores it or accepts the loss. Keep your credential, and try again later.")
	case errors.Is(err, store.ErrDamaged):
		refusal = mcp.Unavailable("store_damaged", "The gateway's store is damaged, and the operator must restore it. Keep your credential, and try again later.")
	case errors.Is(err, site.ErrNoSecret):
		refusal = mcp.Unavailable("no_secret", "The gateway cannot read or make its secret file. Its log tells the operator why. Keep your credential, and try again later.")
	case errors.Is(err, store.ErrUnavailable):
		refusal = mcp.Unavailable("store_down", "The gateway's store is down, so nothing can be checked or recorded. Your credential is unaffected: try again shortly.")
	default:
		return nil
	}
	req.Complaints.Do(func() {
		req.Endpoint.Log.Error("the store failed", zap.String("request_id", req.RequestID), zap.Error(err))
	})
	return refusal
}

// logFault gives the operator the cause that callers do not see.
func (req *Request) logFault(fault *wordpress.Fault) {
	if fault.Err != nil {
		req.Complaints.Do(func() {
			req.Endpoint.Log.Warn("WordPress failed", zap.String("site", req.URL), zap.String("request_id", req.RequestID), zap.Error(fault.Err))
		})
	}
}

// recordRefusal writes a record, or adds to a count when the refusal is of a kind that comes in floods.
func (req *Request) recordRefusal(record audit.Record) {
	switch {
	case record.Reason == tokens.ReasonAbsent, record.Reason == tokens.ReasonLockedOut, record.Reason == reasonOverQuota:
	case req.MayRecord(req.Actor != Anonymous):
		req.Record(record)
		return
	}
	req.Sum(record)
}

// answerUnchecked deals with a good token whose user WordPress could not confirm. Nothing is run for it, but a call
// gets the cause as a tool's error, which clients show to the model. Any other error is passed on.
func (req *Request) answerUnchecked(w http.ResponseWriter, r *http.Request, err error) error {
	unchecked, ok := errors.AsType[*tokens.Unchecked](err)
	if _, fault := errors.AsType[*wordpress.Fault](err); !ok || !fault {
		return err
	}
	c := unchecked.Connection
	req.SetCaller(&tokens.Caller{Door: c.Door, ID: c.ID, Client: c.Name, Connection: c, User: &wordpress.User{ID: c.UserID, Login: c.User}})
	if err := req.checkRanges(c); err != nil {
		return err
	}
	requests, batch, readErr := req.read(w, r)
	if readErr != nil || batch {
		return err
	}
	request, reply := &requests[0], mcp.NewReply(r.Header, false)
	isCall := request.IsCall()
	if verdict, admitErr := req.Admit(r.Context(), req.seen, req.quotas(isCall)); isCall && admitErr == nil && !verdict.Stale && verdict.Wait == 0 {
		reply.ToolResult(request, req.failCall(request.Name, err).JSON, nil, true)
	} else {
		reply.Error(request.ID, req.refusal(w, request, err))
	}
	reply.Send(w)
	return nil
}
