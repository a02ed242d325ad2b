package gateway

import (
	"errors"
	"net/http"
	"slices"

	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// Refuse records a refusal of the whole request, and sends it.
func (req *Request) Refuse(w http.ResponseWriter, r *http.Request, err error) {
	req.refusal(w, &mcp.Request{}, err).Send(w, r)
}

// ErrMisconfigured refuses a site whose placeholders gave a value that cannot be used.
var ErrMisconfigured = fault.Misconfigured.Errorf("The gateway's settings for this site are wrong. Its log names the setting.")

// refusal records an error of a request or of one of its messages, and returns what the client is told.
func (req *Request) refusal(w http.ResponseWriter, request *mcp.Request, err error) *mcp.Error {
	return req.tell(w, request, req.refused(request, err))
}

// refused is refusal for an error that is told in some other way.
func (req *Request) refused(request *mcp.Request, err error) *fault.Error {
	failure, record := req.describe(err), req.NewRecord(audit.EventRequest)
	if request.Method == "tools/call" {
		record.Event, record.Tool = audit.EventCall, request.Name
	}
	if c := failure.Credential; fault.Denied(failure) {
		record.Event, record.Door, record.User, record.Connection = audit.EventSignIn, c.Door, c.User, c.Connection
	}
	record.Outcome, record.Reason = audit.Refused, string(failure.Reason)
	req.recordRefusal(record)
	return failure
}

// tell gives an error as the client gets it.
func (req *Request) tell(w http.ResponseWriter, request *mcp.Request, failure *fault.Error) *mcp.Error {
	if fault.Denied(failure) {
		req.challenge(w.Header(), failure)
		req.announceLockouts(failure.Credential)
		if req.OpenMember != nil && fault.Is(failure, fault.DoorClosed, fault.BadToken) {
			failure.Message = "This endpoint is a hub, and takes only a hub's own token. Check that it was copied whole, or ask the operator for a new one."
		}
	} else if fault.Is(failure, fault.UnknownTool, fault.ToolNotOffered) {
		failure = request.InvalidParams(fault.UnknownTool, "%s", failure.Message)
	}
	return mcp.NewError(failure, req.RequestID)
}

// describe is fault.From, and gives the operator the cause that the caller does not see.
func (req *Request) describe(err error) *fault.Error {
	failure := fault.From(err)
	log := func(level zapcore.Level, what string) {
		req.Endpoint.Log.Log(level, what, zap.String("site", req.URL), zap.String("request_id", req.RequestID), zap.Error(failure.Cause))
	}
	switch kind := failure.Reason.Kind(); {
	case failure.Reason == fault.InternalError:
		log(zap.ErrorLevel, "call failed")
	case kind == fault.Store:
		req.Complaints.Do(func() { log(zap.ErrorLevel, "the store failed") })
	case kind == fault.Upstream && failure.Cause != nil:
		req.Complaints.Do(func() { log(zap.WarnLevel, "WordPress failed") })
	}
	if _, refused := errors.AsType[*wordpress.Error](err); refused && failure.Reason == fault.Crashed {
		failure.Reason = fault.WordPressRefused // A plugin refused the check of a credential.
	}
	return failure
}

// recordRefusal writes a record, or adds to a count when the refusal is of a kind that comes in floods.
func (req *Request) recordRefusal(record audit.Record) {
	floods := slices.Contains([]fault.Reason{fault.NoCredential, fault.LockedOut, fault.RateLimited}, fault.Reason(record.Reason))
	if !floods && req.MayRecord(req.Actor != Anonymous) {
		req.Record(record)
	} else {
		req.Sum(record)
	}
}

// answerUnchecked deals with a good token whose user WordPress could not confirm. Nothing is run for it, but a call
// gets the cause as a tool's error, which clients show to the model. Any other error is passed on.
func (req *Request) answerUnchecked(w http.ResponseWriter, r *http.Request, err error) error {
	unchecked, ok := errors.AsType[*fault.Error](err)
	if !ok || unchecked.Credential == nil || fault.Denied(err) {
		return err
	}
	c, getErr := req.Connections.Get(r.Context(), unchecked.Credential.Connection)
	if getErr != nil {
		return err
	}
	req.SetCaller(&tokens.Caller{Door: c.Door, ID: c.ID, Client: c.Name, Connection: &c, User: &wordpress.User{ID: c.UserID, Login: c.User}})
	if err := req.checkRanges(&c); err != nil {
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

func (req *Request) forbidden(reason fault.Reason, format string, args ...any) error {
	return reason.Errorf(format, args...).WithStatus(http.StatusForbidden).
		Of(fault.Credential{Door: req.Caller.Door, User: req.Caller.User.Login, Connection: req.Caller.ID})
}
