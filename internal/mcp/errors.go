package mcp

import (
	"fmt"
	"net/http"

	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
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

// Error is a JSON-RPC error, and the HTTP status that carries it.
type Error struct {
	Status  int       `json:"-"`
	Code    int       `json:"code"`
	Message string    `json:"message"`
	Data    ErrorData `json:"data,omitzero"`
}

// ErrorData is what a program can act on in an error.
type ErrorData struct {
	Reason     string   `json:"reason,omitzero"` // the stable code that the record has too
	RequestID  string   `json:"request_id,omitzero"`
	RetryAfter int      `json:"retry_after,omitzero"` // seconds
	Supported  []string `json:"supported,omitzero"`
	Requested  string   `json:"requested,omitzero"`
}

func (e *Error) Error() string { return e.Message }

// Refusal is an error for which MCP has no code. Its code, -31000 less the status, lies outside the reserved range.
func Refusal(status int, reason, message string) *Error {
	return &Error{Status: status, Code: -31000 - status, Message: message, Data: ErrorData{Reason: reason}}
}

// NoMemory is the refusal of a request for which there is no memory.
func NoMemory(cause *memory.Error) *Error {
	if cause.Wait == 0 {
		return Refusal(http.StatusRequestEntityTooLarge, cause.Reason, cause.Message)
	}
	err := Refusal(http.StatusServiceUnavailable, cause.Reason, cause.Message)
	err.Data.RetryAfter = int(cause.Wait.Seconds())
	return err
}

func malformed(code int, reason, format string, args ...any) *Error {
	return &Error{Status: http.StatusBadRequest, Code: code, Message: fmt.Sprintf(format, args...), Data: ErrorData{Reason: reason}}
}

// NoMethod is the error for a method that the server lacks.
func (r *Request) NoMethod() *Error {
	err := malformed(CodeNoMethod, "unknown_method", "Method not found: %.100q.", r.Method)
	err.Status = r.status(http.StatusNotFound)
	return err
}

// InvalidParams is the error for params that name nothing here, such as an unknown tool.
func (r *Request) InvalidParams(reason, format string, args ...any) *Error {
	err := malformed(CodeInvalidParams, reason, format, args...)
	err.Status = r.status(http.StatusBadRequest)
	return err
}

func (r *Request) unknownCursor() *Error {
	return r.InvalidParams("bad_request", "Unknown cursor. The list is one page: ask for it without a cursor.")
}

// status keeps errors at 200 for clients with a handshake, which take any other status for a broken connection.
func (r *Request) status(modern int) int {
	if r.Modern {
		return modern
	}
	return http.StatusOK
}

// Unavailable is a refusal that a client should retry.
func Unavailable(reason, message string) *Error {
	err := Refusal(http.StatusServiceUnavailable, reason, message)
	err.Data.RetryAfter = 5
	return err
}
