package oauth

import (
	"errors"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
)

// description is an error's message as RFC 6749 allows it: in printable ASCII, with no quote or backslash.
func description(refused *fault.Error) string {
	return strings.Map(func(r rune) rune {
		if r < ' ' || r > '~' || r == '"' || r == '\\' {
			return '\''
		}
		return r
	}, refused.Message)
}

var errOff = fault.NotFound.Errorf("This site does not offer OAuth. Connect with a token, or ask its operator to add oauth to the auth option.").WithStatus(http.StatusNotFound)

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
			err = fault.InvalidRequest.Errorf("This address takes %s alone.", method).WithStatus(http.StatusMethodNotAllowed)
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

// sendError never words a failure as invalid_grant, on which a client throws its tokens away.
func sendError(req *gateway.Request, w http.ResponseWriter, err error) {
	refused := page.Explain(err)
	code := refused.Reason
	switch {
	case code.Kind() == fault.OAuth, errors.Is(err, errOff):
	case refused.Status < http.StatusInternalServerError:
		code = fault.InvalidRequest
	default:
		code, refused.Message, refused.Wait = fault.TemporarilyUnavailable, refused.Message+" "+refused.Remedy, 5*time.Second
	}
	if refused.Wait > 0 {
		w.Header().Set("Retry-After", strconv.Itoa(refused.RetryAfter()))
	}
	if refused.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="WordPress MCP"`)
	}
	req.Sum(refusedRecord(req, refused))
	sendJSON(w, refused.Status, struct {
		Code        fault.Reason `json:"error"`
		Description string       `json:"error_description"`
		RequestID   string       `json:"request_id"`
	}{code, description(refused), req.RequestID})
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
			req.Sum(refusedRecord(req, problem))
			page.SendProblem(w, problem, req.URL, req.RequestID)
		}
	}
}
