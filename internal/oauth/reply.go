package oauth

import (
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

const (
	invalidGrant = "invalid_grant"           // on which a client throws its tokens away
	unavailable  = "temporarily_unavailable" // on which it keeps them
)

// refusal is an error as RFC 6749 gives it to a client.
type refusal struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`

	status     int
	retryAfter int                // seconds
	connection *tokens.Connection // if it is known
}

func (e *refusal) Error() string { return e.Description }

// refuse makes a 400. RFC 6749 keeps a description to printable ASCII with no quote or backslash.
func refuse(code, format string, args ...any) *refusal {
	return &refusal{status: http.StatusBadRequest, Code: code, Description: strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || r == '"' || r == '\\' {
			return '\''
		}
		return r
	}, fmt.Sprintf(format, args...))}
}

func (e *refusal) with(status int) *refusal {
	e.status = status
	return e
}

func (e *refusal) after(seconds int) *refusal {
	e.retryAfter = seconds
	return e
}

func (e *refusal) of(c *tokens.Connection) *refusal {
	e.connection = c
	return e
}

var errOff = refuse("not_found", "This site does not offer OAuth. Connect with a token, or ask its operator to add oauth to the auth option.").with(http.StatusNotFound)

// step answers a request, or returns an error having sent nothing.
type step func(*gateway.Request, http.ResponseWriter, *http.Request) error

// forClient serves a step to programs. Any origin may call it, since it goes by no cookie.
func forClient(method string, serve step) Page {
	return func(req *gateway.Request, w http.ResponseWriter, r *http.Request) {
		header := w.Header()
		header.Set("Access-Control-Allow-Origin", "*")
		var err error
		switch {
		case r.Method == http.MethodOptions:
			header.Set("Access-Control-Allow-Methods", method)
			header.Set("Access-Control-Allow-Headers", "Authorization, Content-Type, MCP-Protocol-Version")
			header.Set("Access-Control-Max-Age", "7200")
			w.WriteHeader(http.StatusNoContent)
		case r.Method != method && (method != http.MethodGet || r.Method != http.MethodHead):
			header.Set("Allow", method)
			err = refuse("invalid_request", "This address takes %s alone.", method).with(http.StatusMethodNotAllowed)
		case method == http.MethodPost && !req.Endpoint.Doors.OAuth:
			err = errOff
		default:
			err = serve(req, w, r)
		}
		if err != nil {
			sendError(req, w, err)
		}
	}
}

// sendError never words a fault as invalidGrant.
func sendError(req *gateway.Request, w http.ResponseWriter, err error) {
	refused, ok := errors.AsType[*refusal](err)
	var reason string
	if ok {
		reason = refused.Code
	} else {
		problem := page.Explain(err)
		reason, refused = problem.Reason, refuse("invalid_request", "%s", problem.Message).with(problem.Status)
		if problem.Status >= http.StatusInternalServerError {
			refused = refuse(unavailable, "%s %s", problem.Message, problem.Remedy).with(problem.Status).after(5)
		}
	}
	if refused.retryAfter > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(refused.retryAfter))
	}
	if refused.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="WordPress MCP"`)
	}
	req.Sum(refusedRecord(req, refused.connection, reason))
	sendJSON(w, refused.status, struct {
		*refusal
		RequestID string `json:"request_id"`
	}{refused, req.RequestID})
}

func sendJSON[T any](w http.ResponseWriter, status int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	_ = json.MarshalWrite(w, body) // The client has left.
}

// forBrowser serves a step to a person.
func forBrowser(serve step) Page {
	return func(req *gateway.Request, w http.ResponseWriter, r *http.Request) {
		if err := serve(req, w, r); err != nil {
			problem := page.Explain(err)
			req.Sum(refusedRecord(req, nil, problem.Reason))
			problem.Send(w, req.URL, req.RequestID)
		}
	}
}
