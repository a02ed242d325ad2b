package gateway

import (
	"context"
	"errors"
	"net/http"
	"time"

	"go.uber.org/zap"
	"golang.org/x/time/rate"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/store"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Refuse records a refusal of the whole request, and sends it.
func (s *Site) Refuse(w http.ResponseWriter, r *http.Request, err error) {
	s.refusal(w, &mcp.Request{}, err).Send(w, r)
}

// refusal records an error of a request or of one of its messages, and returns what the client is told.
func (s *Site) refusal(w http.ResponseWriter, request *mcp.Request, err error) *mcp.Error {
	record := s.NewRecord(audit.EventRequest)
	if request.Method == "tools/call" {
		record.Event, record.Tool = audit.EventCall, request.Name
	}
	var refusal mcp.Error
	if denial, ok := errors.AsType[*tokens.Denial](err); ok {
		refusal = *mcp.Refusal(denial.Status, denial.Reason, denial.Message)
		refusal.Data.RetryAfter = tokens.Seconds(denial.Wait)
		record.Event, record.Door, record.User, record.Connection = audit.EventSignIn, denial.Door, denial.User, denial.Connection
		s.challenge(w.Header(), denial)
		s.announceLockouts(denial)
	} else if unknown, ok := errors.AsType[*unknownToolError](err); ok {
		refusal = *request.InvalidParams("unknown_tool", "%v", unknown)
	} else {
		refusal = *s.requestError(err)
	}
	refusal.Data.RequestID = s.RequestID
	if _, done := errors.AsType[recorded](err); !done {
		record.Outcome, record.Reason = audit.Refused, refusal.Data.Reason
		s.recordRefusal(record)
	}
	return &refusal
}

func (s *Site) requestError(err error) *mcp.Error {
	if refusal, ok := errors.AsType[*mcp.Error](err); ok {
		return refusal
	}
	if full, ok := errors.AsType[*memory.Error](err); ok {
		return mcp.NoMemory(full)
	}
	if down := s.storeFault(err); down != nil {
		return down
	}
	failure, _ := s.describe(err, false)
	return unavailable(string(failure.Reason), failure.Message)
}

// ErrMisconfigured refuses a site whose placeholders gave a value that cannot be used.
var ErrMisconfigured = unavailable("misconfigured", "The gateway's settings for this site are wrong. Its log names the setting.")

func unavailable(reason, message string) *mcp.Error {
	err := mcp.Refusal(http.StatusServiceUnavailable, reason, message)
	err.Data.RetryAfter = 5
	return err
}

// storeFault returns the refusal for an error of the store or its keys, and nil for any other error.
func (s *Site) storeFault(err error) *mcp.Error {
	var refusal *mcp.Error
	switch {
	case errors.Is(err, context.Canceled):
		return nil
	case errors.Is(err, keyring.ErrWrongSecret), errors.Is(err, keyring.ErrInvalid):
		refusal = unavailable("wrong_secret", "The gateway's secret does not fit its store. The operator must give this node the `secret` that the store was sealed with.")
	case errors.Is(err, store.ErrLost):
		refusal = unavailable("store_lost", "The gateway's store has lost data, so the endpoint stays closed until the operator restores it or accepts the loss. Keep your credential, and try again later.")
	case errors.Is(err, store.ErrDamaged):
		refusal = unavailable("store_damaged", "The gateway's store is damaged, and the operator must restore it. Keep your credential, and try again later.")
	case errors.Is(err, ErrNoSecret):
		refusal = unavailable("no_secret", "The gateway cannot read or make its secret file. Its log tells the operator why. Keep your credential, and try again later.")
	case errors.Is(err, store.ErrUnavailable):
		refusal = unavailable("store_down", "The gateway's store is down, so nothing can be checked or recorded. Your credential is unaffected: try again shortly.")
	default:
		return nil
	}
	s.complaints.Do(func() { s.Config.Log.Error("the store failed", zap.String("request_id", s.RequestID), zap.Error(err)) })
	return refusal
}

// logFault gives the operator the cause that callers do not see.
func (s *Site) logFault(fault *wordpress.Fault) {
	if fault.Err != nil {
		s.complaints.Do(func() {
			s.Config.Log.Warn("WordPress failed", zap.String("site", s.URL), zap.String("request_id", s.RequestID), zap.Error(fault.Err))
		})
	}
}

// newRefusalBudget bounds a site's single records of refusals that no quota limits, such as failed sign-ins from many
// addresses, or bad JSON. Past it they are summed.
func newRefusalBudget() *rate.Limiter { return rate.NewLimiter(rate.Every(100*time.Millisecond), 500) }

// recordRefusal writes a record, or adds to a count when the refusal is of a kind that comes in floods.
func (s *Site) recordRefusal(record audit.Record) {
	switch {
	case s.state == nil: // There is no site, so the record is the gateway's as a whole.
	case record.Reason == tokens.ReasonAbsent, record.Reason == tokens.ReasonLockedOut, record.Reason == reasonOverQuota:
	case s.Caller == nil && s.state.strangers.Allow(), s.Caller != nil && s.state.callers.Allow():
		s.Record(record)
		return
	}
	s.Sum(record)
}

// answerUnchecked deals with a good token whose user WordPress could not confirm. Nothing is run for it, but a call
// gets the cause as a tool's error, which clients show to the model. Any other error is passed on.
func (s *Site) answerUnchecked(w http.ResponseWriter, r *http.Request, err error) error {
	unchecked, ok := errors.AsType[*tokens.Unchecked](err)
	if _, fault := errors.AsType[*wordpress.Fault](err); !ok || !fault {
		return err
	}
	c := unchecked.Connection
	s.Caller = &tokens.Caller{Door: c.Door, ID: c.ID, Client: c.Name, Connection: c, User: &wordpress.User{ID: c.UserID, Login: c.User}}
	if err := s.checkRanges(c); err != nil {
		return err
	}
	requests, batch, readErr := s.read(w, r)
	if readErr != nil || batch {
		return err
	}
	request, reply := &requests[0], mcp.NewReply(r.Header, false)
	isCall := request.IsCall()
	if verdict, admitErr := s.Limiter.Admit(r.Context(), s.URL, s.seen.witness, s.quotas(isCall)); isCall && admitErr == nil && !verdict.Stale && verdict.Wait == 0 {
		reply.ToolResult(request, s.failCall(request.Name, err).JSON, nil, true)
	} else {
		reply.Error(request.ID, s.refusal(w, request, err))
	}
	reply.Send(w)
	return nil
}
