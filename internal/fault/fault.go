// Package fault holds the gateway's one error type, and the table of its reasons.
package fault

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
)

// Error is a refusal or a failure. All of it but Cause may be shown to its caller.
type Error struct {
	Reason  Reason
	Message string // what happened, and what to do next
	Cause   error  // for the operator's log

	// Status is the HTTP status with which the error ends a whole request. Without one it is a tool's result.
	Status int
	Wait   time.Duration // after which to try again
	Code   int           // JSON-RPC's, if it has one for the error
	// Fields stand beside the message, such as approval_id.
	Fields map[string]string
	// Credential is set if the error came of checking one.
	Credential *Credential

	// A page shows these around the message.
	Title, Remedy string
	Link          Link
	Retry         Link // another try, which goes before Link

	hides bool // Error gives the text of Cause
}

// Credential is what the record of an error says of a credential, as far as that is known.
type Credential struct {
	Door, User, Connection, Client string
	Tiers                          []string
	Lockouts                       []string // the counters of those that this failure began
}

// Link is a way on from a page, shown as a button.
type Link struct{ Label, URL string }

func (e *Error) Error() string {
	if e.hides {
		return e.Cause.Error()
	}
	return e.Message
}

func (e *Error) Unwrap() error { return e.Cause }

// Errorf makes an error of the reason.
func (r Reason) Errorf(format string, args ...any) *Error {
	return &Error{Reason: r, Message: fmt.Sprintf(format, args...), Status: table[r].Status}
}

// Hide makes an error that reads as its cause does, for logs and commands. Callers get the message alone, so the
// cause, and whatever wraps the error, may name paths and inner addresses.
func (r Reason) Hide(cause error, message string) *Error {
	return &Error{Reason: r, Message: message, Status: table[r].Status, Cause: cause, hides: true}
}

// Page makes an error in words for a person.
func (r Reason) Page(title, message, remedy string) *Error {
	return &Error{Reason: r, Message: message, Status: table[r].Status, Title: title, Remedy: remedy}
}

// BadArgument says what is wrong with an argument.
func BadArgument(name, format string, args ...any) *Error {
	return BadArguments.Errorf("%s: %s", name, fmt.Sprintf(format, args...))
}

// WithStatus is the error with another status than its reason's.
func (e Error) WithStatus(status int) *Error { e.Status = status; return &e }

// After is the error with a time to wait.
func (e Error) After(wait time.Duration) *Error { e.Wait = wait; return &e }

// Because is the error with a cause for the log.
func (e Error) Because(cause error) *Error { e.Cause = cause; return &e }

// Of is the error as that of a credential.
func (e Error) Of(credential Credential) *Error { e.Credential = &credential; return &e }

// RetryAfter is the wait in seconds, rounded up so that a client which obeys it is not early.
func (e *Error) RetryAfter() int { return Seconds(e.Wait) }

// Seconds rounds a time up.
func Seconds(d time.Duration) int { return int((d + time.Second - 1) / time.Second) }

// Quoted is WordPress's refusal, whose text may hold users' data.
type Quoted interface {
	error
	// Masked is the text without that data.
	Masked() string
}

// From turns any error into one that is safe to show, and that the caller may change. Sentences that were wrapped
// around a message are kept, unless the error hides its cause.
func From(err error) *Error {
	own, ok := errors.AsType[*Error](err)
	if ok && !own.hides {
		shown := *own
		shown.Message = err.Error()
		return &shown
	}
	if ok && (own.Reason == Cancelled || !errors.Is(err, context.Canceled)) {
		return own.Because(err)
	}
	if quoted, ok := errors.AsType[Quoted](err); ok {
		return WordPressRefused.Errorf("%s", strings.Replace(err.Error(), quoted.Error(), quoted.Masked(), 1)).Because(err)
	}
	if errors.Is(err, context.Canceled) {
		return Cancelled.Hide(err, "The call was cancelled.")
	}
	return InternalError.Hide(err, "The gateway failed. Its log has the cause, under this request's id.")
}

// ReasonOf is the reason of the Error in err, or "".
func ReasonOf(err error) Reason {
	if own, ok := errors.AsType[*Error](err); ok {
		return own.Reason
	}
	return ""
}

// Is reports whether err has one of the reasons.
func Is(err error, reasons ...Reason) bool { return slices.Contains(reasons, ReasonOf(err)) }

// OfTool reports whether err is what a tool or a check made of the call itself, and no failure of the store or of WordPress.
func OfTool(err error) bool {
	own, ok := errors.AsType[*Error](err)
	return ok && own.Status == 0 && !own.hides && own.Reason.Kind() != Upstream
}

// Denied reports whether err is the refusal of a credential.
func Denied(err error) bool {
	own, ok := errors.AsType[*Error](err)
	return ok && own.Credential != nil && own.Reason.Refuses()
}
