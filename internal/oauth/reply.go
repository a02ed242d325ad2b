package oauth

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/audit"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/page"
	"github.com/caddywpmcp/caddy-wpmcp/tokens"
)

// refusal is an error as RFC 6749 gives it to a client.
type refusal struct {
	Code        string `json:"error"`
	Description string `json:"error_description"`

	status     int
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

func (e *refusal) of(c *tokens.Connection) *refusal {
	e.connection = c
	return e
}

var errOff = refuse("not_found", "This site does not offer OAuth. Connect with a token, or ask its operator to add oauth to the auth option.").with(http.StatusNotFound)

// step answers a request, or returns an error having sent nothing.
type step func(*gateway.Site, http.ResponseWriter, *http.Request) error

// forClient serves a step to programs. Any origin may call it, since it goes by no cookie.
func forClient(method string, serve step) Page {
	return func(s *gateway.Site, w http.ResponseWriter, r *http.Request) {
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
		case method == http.MethodPost && !s.Config.Doors.OAuth:
			err = errOff
		default:
			err = serve(s, w, r)
		}
		if err != nil {
			sendError(s, w, err)
		}
	}
}

// sendError never words a fault as invalid_grant, on which a client throws its tokens away.
func sendError(s *gateway.Site, w http.ResponseWriter, err error) {
	refused, ok := errors.AsType[*refusal](err)
	reason := ""
	if ok {
		reason = refused.Code
	} else {
		problem := page.Explain(err)
		reason, refused = problem.Reason, refuse("invalid_request", "%s", strings.TrimSpace(problem.Message+" "+problem.Remedy)).with(problem.Status)
		if problem.Status >= http.StatusInternalServerError {
			refused.Code = "temporarily_unavailable"
			w.Header().Set("Retry-After", "5")
		}
	}
	if refused.status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Basic realm="WordPress MCP"`)
	}
	s.Sum(refusedRecord(s, refused.connection, reason))
	sendJSON(w, refused.status, refused)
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
	return func(s *gateway.Site, w http.ResponseWriter, r *http.Request) {
		if err := serve(s, w, r); err != nil {
			problem := page.Explain(err)
			s.Sum(refusedRecord(s, nil, problem.Reason))
			problem.Send(w, s.URL, s.RequestID)
		}
	}
}

// newRecord starts the record of an act, such as "oauth_refresh". c may be nil.
func newRecord(s *gateway.Site, act string, c *tokens.Connection) audit.Record {
	record := s.NewRecord(audit.EventSignIn)
	record.Door, record.Tool, record.Outcome = tokens.DoorOAuth, act, audit.OK
	if c != nil {
		record.User, record.Connection, record.Client, record.Tiers = c.User, c.ID, c.Name, c.Tiers.Names()
	}
	return record
}

func refusedRecord(s *gateway.Site, c *tokens.Connection, reason string) audit.Record {
	record := newRecord(s, "", c)
	record.Outcome, record.Reason = audit.Refused, reason
	return record
}

// maxBody is several times the largest registration or form that a real client sends.
const maxBody = 32 << 10

// readForm reads a POST's fields. The query is left alone, because it gets into logs.
func readForm(w http.ResponseWriter, r *http.Request) (url.Values, error) {
	body, tooMuch := mcp.ReadBytes(w, r, maxBody)
	if tooMuch != nil {
		return nil, tooMuch
	}
	form, err := url.ParseQuery(strings.TrimSpace(string(body)))
	if err != nil || strings.Contains(r.Header.Get("Content-Type"), "json") {
		return nil, mcp.Refusal(http.StatusBadRequest, "bad_request", "The body must be a form, sent as application/x-www-form-urlencoded.")
	}
	return form, nil
}

// checkOnce holds parameters to RFC 6749, section 3.1. RFC 8707 lets resource repeat.
func checkOnce(parameters url.Values) *refusal {
	for name, values := range parameters {
		if len(values) > 1 && name != "resource" {
			return refuse("invalid_request", "The parameter %.40s is given twice.", name)
		}
	}
	return nil
}

// checkResource takes any name that clients have for this endpoint.
func checkResource(s *gateway.Site, parameters url.Values) *refusal {
	for _, resource := range parameters["resource"] {
		canonical, _ := gateway.CanonicalURL(resource)
		switch canonical {
		case s.Endpoint(), s.URL, s.Issuer(), s.Origin(), s.Origin() + s.Config.Path:
		default:
			if resource != "" {
				return refuse("invalid_target", "The resource %.200q is not this site. Its endpoint is %s.", resource, s.Endpoint())
			}
		}
	}
	return nil
}
