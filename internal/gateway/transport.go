package gateway

import (
	"net/http"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// checkOrigin refuses pages that the operator has not named, and answers CORS for the others.
// It compares with the site's own origin and never with Host, which DNS rebinding would match.
func (req *Request) checkOrigin(w http.ResponseWriter, r *http.Request) (preflight bool, err error) {
	sent := r.Header["Origin"]
	if sent == nil {
		return false, nil
	}
	header := w.Header()
	header.Add("Vary", "Origin")
	origin, _ := site.CanonicalURL(sent[0])
	if len(sent) > 1 || origin != req.Origin() && !slices.Contains(req.Endpoint.Origins, origin) && !slices.Contains(req.Endpoint.Origins, "any") {
		return false, fault.BadOrigin.Errorf("Pages from %.100q may not use this endpoint. The operator can add it to `origins`.", sent[0])
	}
	header.Set("Access-Control-Allow-Origin", sent[0])
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		header.Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After")
		return false, nil
	}
	header.Set("Access-Control-Allow-Methods", "POST, GET, DELETE")
	header.Set("Access-Control-Allow-Headers",
		"Authorization, Content-Type, Accept, MCP-Protocol-Version, Mcp-Method, Mcp-Name, Mcp-Session-Id, Last-Event-ID, traceparent, tracestate, baggage")
	if provider := req.Endpoint.Doors.JWT; provider != nil && provider.Header != "" {
		header.Add("Access-Control-Allow-Headers", provider.Header)
	}
	header.Set("Access-Control-Max-Age", "7200")
	w.WriteHeader(http.StatusNoContent)
	return true, nil
}

// smallBody is all that a caller needs who can store nothing.
const smallBody = 1 << 20

func (req *Request) bodyLimit() int64 {
	if access := req.Access(req.Caller); access.Held()&(policy.Write|policy.Publish|policy.Dangerous) == 0 {
		return min(smallBody, req.Endpoint.MaxBody)
	}
	return req.Endpoint.MaxBody
}

// read reads and parses the request's body, once. From here on the request draws on its caller's share of memory.
func (req *Request) read(w http.ResponseWriter, r *http.Request) (requests []mcp.Request, batch bool, err error) {
	if r.Method != http.MethodPost {
		w.Header().Set("Allow", http.MethodPost)
		return nil, false, fault.BadMethod.Errorf("This endpoint takes POST alone. It has no stream and no session.")
	}
	ctx := r.Context()
	memory.From(ctx).SetCredential(req.Caller.ID)
	body, err := mcp.ReadBody(w, r, req.bodyLimit(), func() error { return req.admit(ctx, false) })
	if err != nil {
		return nil, false, err
	}
	requests, batch, refusal := mcp.Parse(r.Header, body)
	if refusal != nil {
		return nil, false, refusal
	}
	return requests, batch, nil
}

var traceparent = regexp.MustCompile(`^[0-9a-f]{2}-[0-9a-f]{32}-[0-9a-f]{16}-[0-9a-f]{2}$`)

// traceContext is the W3C trace context for WordPress. The message's own wins over the request's headers.
func traceContext(request *mcp.Request, header http.Header) http.Header {
	const maxTracestate = 512
	parent, state := request.Traceparent, request.Tracestate
	if !traceparent.MatchString(parent) {
		parent, state = header.Get("Traceparent"), strings.Join(header["Tracestate"], ",")
	}
	if !traceparent.MatchString(parent) {
		return nil
	}
	trace := http.Header{"Traceparent": {parent}}
	if state != "" && len(state) <= maxTracestate && httpguts.ValidHeaderFieldValue(state) {
		trace["Tracestate"] = []string{state}
	}
	return trace
}
