package tools

import "fmt"

// Error ends a call with words for the agent, which say what happened and what to do next.
type Error struct {
	Reason  string // a stable code, for the record
	Message string
	Refused bool // the gateway would not; otherwise the call could not
	// Fields stand beside the message in the result, such as approval_id.
	Fields map[string]string
}

func (e *Error) Error() string { return e.Message }

// Refuse says that the gateway will not make this call.
func Refuse(reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...), Refused: true}
}

// Fail says that the call could not be made.
func Fail(reason, format string, args ...any) *Error {
	return &Error{Reason: reason, Message: fmt.Sprintf(format, args...)}
}

// BadArgument says what is wrong with an argument.
func BadArgument(name, format string, args ...any) *Error {
	return Fail(ReasonBadArguments, "%s: %s", name, fmt.Sprintf(format, args...))
}

const reasonNotFound = "not_found"

// ReasonNotConfirmed is the reason of a call that lacks confirm: true.
const ReasonNotConfirmed = "not_confirmed"

// ReasonBadArguments is the reason of every error in a call's arguments.
const ReasonBadArguments = "bad_arguments"
