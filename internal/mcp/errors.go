package mcp

import (
	"cmp"
	"net/http"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// JSON-RPC's and MCP's error codes.
const (
	CodeParse          = -32700
	CodeInvalidRequest = -32600
	CodeNoMethod       = -32601
	CodeInvalidParams  = -32602
	CodeHeaderMismatch = -32020
	CodeVersion        = -32022
)

// Error is a JSON-RPC error as it is sent, and the HTTP status that carries it.
type Error struct {
	Status  int    `json:"-"`
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    struct {
		Reason     fault.Reason `json:"reason,omitzero"`
		RequestID  string       `json:"request_id,omitzero"`
		RetryAfter int          `json:"retry_after,omitzero"` // seconds
		Supported  []string     `json:"supported,omitzero"`
		Requested  string       `json:"requested,omitzero"`
	} `json:"data,omitzero"`
}

// NewError gives a failure as the error of a request. One with no status of its own, such as WordPress's, is a 503.
// Where MCP has no code it gets -31000 less the status, which lies outside the reserved range.
func NewError(failure *fault.Error, requestID string) *Error {
	e := &Error{Status: cmp.Or(failure.Status, http.StatusServiceUnavailable), Message: failure.Message}
	e.Code = cmp.Or(failure.Code, -31000-e.Status)
	e.Data.Reason, e.Data.RequestID, e.Data.RetryAfter = failure.Reason, requestID, failure.RetryAfter()
	if e.Status == http.StatusServiceUnavailable {
		e.Data.RetryAfter = cmp.Or(e.Data.RetryAfter, 5)
	}
	if failure.Reason == fault.UnsupportedVersion {
		e.Data.Supported, e.Data.Requested = Versions, failure.Fields["requested"]
	}
	return e
}

func malformed(code int, reason fault.Reason, format string, args ...any) *fault.Error {
	err := reason.Errorf(format, args...)
	err.Code = code
	return err
}

// NoMethod is the error for a method that the server lacks.
func (r *Request) NoMethod() *fault.Error {
	return malformed(CodeNoMethod, fault.UnknownMethod, "Method not found: %.100q.", r.Method).WithStatus(r.status(http.StatusNotFound))
}

// InvalidParams is the error for params that name nothing here, such as an unknown tool.
func (r *Request) InvalidParams(reason fault.Reason, format string, args ...any) *fault.Error {
	return malformed(CodeInvalidParams, reason, format, args...).WithStatus(r.status(http.StatusBadRequest))
}

func (r *Request) unknownCursor() *fault.Error {
	return r.InvalidParams(fault.BadRequest, "Unknown cursor. The list is one page: ask for it without a cursor.")
}

// status keeps errors at 200 for clients with a handshake, which take any other status for a broken connection.
func (r *Request) status(modern int) int {
	if r.Modern {
		return modern
	}
	return http.StatusOK
}
