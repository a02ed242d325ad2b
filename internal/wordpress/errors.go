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

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Error is a refusal by WordPress.
type Error struct {
	Status  int
	Code    string
	Message string // plain text, which may hold personal data
	Data    jsontext.Value

	uncached bool // its answer forbids caching
}

func (e *Error) Error() string {
	return fmt.Sprintf("WordPress refused (%s, HTTP %d): %s", e.Code, e.Status, e.Message)
}

// Refused reports whether err is a refusal by WordPress with one of the codes.
func Refused(err error, codes ...string) bool {
	refusal, ok := errors.AsType[*Error](err)
	return ok && slices.Contains(codes, refusal.Code)
}

// Masked implements fault.Quoted: WordPress and its plugins quote users' data in their messages.
func (e *Error) Masked() string {
	return (&Error{Status: e.Status, Code: e.Code, Message: policy.Hidden.Text(e.Message)}).Error()
}

// lateError is the cause of a change that timed out. It waits for the change's end.
type lateError func() error

func (lateError) Error() string { return "PHP is still working on a change" }

// Settled waits for a change that failed with err, and reports whether PHP is known to be done with it. Only
// WordPress's own answer shows that: a proxy that gives up answers in its place, and PHP carries on.
func Settled(err error) bool {
	if late, ok := errors.AsType[lateError](err); ok {
		return Settled(late())
	}
	return !fault.Is(err, fault.Unreachable, fault.NotJSON)
}

func transportFault(err error) *fault.Error {
	if errors.Is(err, ErrTooLarge) {
		return fault.WordPressTooBig.Errorf("WordPress's answer is larger than %d MB. Ask for fewer items.", MaxResponse>>20)
	}
	why := "the connection failed"
	if _, ok := errors.AsType[*net.DNSError](err); ok {
		why = "its host name does not resolve"
	} else if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		why = "its TLS certificate is not trusted"
	} else if errors.Is(err, syscall.ECONNREFUSED) {
		why = "the connection was refused"
	}
	return fault.Unreachable.Errorf("WordPress is unreachable: %s. Try again later, or ask the operator to check that it is running.", why).Because(err)
}

var tags = regexp.MustCompile(`<[^<>]*>`)

// PlainText turns the HTML of a message or a name into text.
func PlainText(markup string) string {
	return strings.Join(strings.Fields(html.UnescapeString(tags.ReplaceAllString(markup, ""))), " ")
}
