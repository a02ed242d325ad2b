// Package fault holds the gateway's one error type, and the table of its reasons.
package fault

import "fmt"

// Error is a refusal or a failure, in words that its caller may see. They say what happened and what to do next.
type Error struct {
	Reason  Reason
	Message string
	Refused bool // the gateway would not; otherwise the call could not

	// Fields stand beside the message in a tool's result, such as approval_id.
	Fields map[string]string
}

func (e *Error) Error() string { return e.Message }

// Reason is the stable code of an error, in replies and in records.
type Reason string

// Errorf makes an error of the reason.
func (r Reason) Errorf(format string, args ...any) *Error {
	return &Error{Reason: r, Message: fmt.Sprintf(format, args...), Refused: table[r].refused}
}

// BadArgument says what is wrong with an argument.
func BadArgument(name, format string, args ...any) *Error {
	return BadArguments.Errorf("%s: %s", name, fmt.Sprintf(format, args...))
}

// Refuse says that the gateway will not make a call, for a reason that another package names.
func Refuse(reason, format string, args ...any) *Error {
	return &Error{Reason: Reason(reason), Message: fmt.Sprintf(format, args...), Refused: true}
}

// Fail says that a call could not be made, for a reason that another package names.
func Fail(reason, format string, args ...any) *Error { return Reason(reason).Errorf(format, args...) }

type row struct {
	refused bool
	meaning string
}

var table = map[Reason]row{}

func refusal(reason Reason, meaning string) Reason {
	table[reason] = row{true, meaning}
	return reason
}

func failure(reason Reason, meaning string) Reason {
	table[reason] = row{false, meaning}
	return reason
}
