package wordpress

import (
	"crypto/tls"
	"errors"
	"fmt"
	"html"
	"net"
	"regexp"
	"slices"
	"strings"
	"syscall"

	"github.com/go-json-experiment/json/jsontext"
)

// Error is a refusal by WordPress.
type Error struct {
	Status  int
	Code    string
	Message string // plain text, which may hold personal data
	Data    jsontext.Value
}

func (e *Error) Error() string {
	return fmt.Sprintf("WordPress refused (%s, HTTP %d): %s", e.Code, e.Status, e.Message)
}

// Refused reports whether err is a refusal by WordPress with one of the codes.
func Refused(err error, codes ...string) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(codes, refusal.Code)
}

// Cause is the stable code of a fault.
type Cause string

// The causes of faults.
const (
	Unreachable  Cause = "wordpress_unreachable"
	Slow         Cause = "wordpress_timeout"
	Busy         Cause = "wordpress_busy"
	Redirected   Cause = "wordpress_redirect"
	NotJSON      Cause = "wordpress_not_json"
	TooLarge     Cause = "wordpress_too_large"
	Crashed      Cause = "wordpress_error"
	PasswordsOff Cause = "application_passwords_off"
)

// Fault is a failure to get an answer from WordPress. Its text names no inner address, so callers may see it.
type Fault struct { //nolint:errname // Error is a refusal, and the two are told apart by name.
	Cause   Cause
	Message string
	Err     error // for the operator's log

	late func() error // waits for the end of a change that timed out
}

// Settled waits for a change that failed with err, and reports whether PHP is known to be done with it. Only
// WordPress's own answer shows that: a proxy that gives up answers in its place, and PHP carries on.
func Settled(err error) bool {
	fault, faulted := errors.AsType[*Fault](err)
	if faulted && fault.late != nil {
		return Settled(fault.late())
	}
	return !faulted || fault.Cause != Unreachable && fault.Cause != NotJSON
}

func (f *Fault) Error() string { return f.Message }

func (f *Fault) Unwrap() error { return f.Err }

func faultf(cause Cause, format string, args ...any) *Fault {
	return &Fault{Cause: cause, Message: fmt.Sprintf(format, args...)}
}

func transportFault(err error) *Fault {
	if errors.Is(err, ErrTooLarge) {
		return faultf(TooLarge, "WordPress's answer is larger than %d MB. Ask for fewer items.", MaxResponse>>20)
	}
	why := "the connection failed"
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		why = "its host name does not resolve"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		why = "its TLS certificate is not trusted"
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		why = "the connection was refused"
	}
	fault := faultf(Unreachable, "WordPress is unreachable: %s. Try again later, or ask the operator to check that it is running.", why)
	fault.Err = err
	return fault
}

var tags = regexp.MustCompile(`<[^<>]*>`)

// PlainText turns the HTML of a message or a name into text.
func PlainText(markup string) string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(markup, ""))), " ")
}
