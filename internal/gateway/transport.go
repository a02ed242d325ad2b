package gateway

import (
	"net/http"
	"regexp"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/memory"
)

// answerCORS lets a page from an origin that has passed read the reply. It reports whether that was all that was asked.
func (req *Request) answerCORS(w http.ResponseWriter, r *http.Request) (preflight bool) {
	header := w.Header()
	header.Set("Access-Control-Allow-Origin", r.Header.Get("Origin"))
	if r.Method != http.MethodOptions || r.Header.Get("Access-Control-Request-Method") == "" {
		header.Set("Access-Control-Expose-Headers", "WWW-Authenticate, Retry-After")
		return false
	}
	header.Set("Access-Control-Allow-Methods", "POST, GET, DELETE")
	header.Set("Access-Control-Allow-Headers",
		"Authorization, Content-Type, Accept, MCP-Protocol-Version, Mcp-Method, Mcp-Name, Mcp-Session-Id, Last-Event-ID, traceparent, tracestate, baggage")
	if provider := req.Endpoint.Doors.JWT; provider != nil && provider.Header != "" {
		header.Add("Access-Control-Allow-Headers", provider.Header)
	}
	header.Set("Access-Control-Max-Age", "7200")
	w.WriteHeader(http.StatusNoContent)
	return true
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

// dispatch adds to the reply the answer to a message that has been admitted.
func (req *Request) dispatch(w http.ResponseWriter, r *http.Request, message *mcp.Request, reply *mcp.Reply) *fault.Error {
	ctx := r.Context()
	switch {
	case message.Err != nil:
		return message.Err
	case message.ID == nil:
		return nil // A notification. None matters to a server without sessions.
	case message.Method == "tools/list" && req.OpenMember != nil:
		return reply.Tools(message, req.hubDeclarations(ctx))
	case message.Method == "tools/list":
		access := req.Access(req.Caller)
		return reply.Tools(message, req.Catalogue(ctx).Declarations(&access))
	case !message.IsCall():
		return reply.Answer(message, &req.Endpoint.Server)
	}
	req.WordPress.Header = traceContext(message, r.Header)
	run := req.Call
	if req.OpenMember != nil {
		run = req.callHub
	}
	if result, err := run(ctx, message.Name, message.Arguments); err != nil { // It has its record.
		reply.Error(message.ID, req.tell(w, message, fault.From(err)))
	} else {
		reply.ToolResult(message, result.JSON, result.Content, result.IsError)
		result.Recycle()
	}
	return nil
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
