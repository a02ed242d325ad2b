// Package mcp is the server's side of MCP over stateless Streamable HTTP, for every revision on one endpoint.
// See https://modelcontextprotocol.io/specification/2026-07-28/basic/transports.
package mcp

import (
	"bytes"
	"errors"
	"net/http"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

// Limits on a message. Its size is the gateway's to limit.
const (
	MaxDepth = 64
	MaxBatch = 50
	maxID    = 256
)

// Request is one parsed message. Policy keys on this alone, never on the headers that mirror it.
type Request struct {
	ID     jsontext.Value // nil when no answer is wanted
	Method string
	Modern bool // of 2026-07-28, which has no handshake

	Name      string         // of the tool or prompt
	Arguments jsontext.Value // a part of the body; nil when there are none
	Version   string         // asked for in initialize
	Cursor    bool           // a page was asked for

	Traceparent, Tracestate string

	// Err says why the message is no good. It is answered even when ID is nil.
	Err *fault.Error
}

// IsCall reports whether the message is a call of a tool, in good form.
func (r *Request) IsCall() bool { return r.Err == nil && r.ID != nil && r.Method == "tools/call" }

// Parse reads a POST's body: one message, or a batch in which each is judged alone.
func Parse(header http.Header, body []byte) (requests []Request, batch bool, err *fault.Error) {
	body = bytes.TrimSpace(body)
	if tooDeep(body) {
		return nil, false, malformed(CodeInvalidRequest, fault.TooDeep, "The JSON is nested more than %d levels deep.", MaxDepth)
	}
	if len(body) == 0 || body[0] != '[' {
		return []Request{parseMessage(header, body)}, false, nil
	}
	elements, err := splitBatch(body)
	if err != nil {
		return nil, false, err
	}
	if version := header.Get(versionHeader); version != "" && version != batchVersion {
		return nil, false, malformed(CodeInvalidRequest, fault.BadRequest, "Only MCP %s has batches. Send one message in each POST.", batchVersion)
	}
	for _, element := range elements {
		request := parseMessage(header, element)
		if request.Err == nil && request.Method == "initialize" {
			request.Err = malformed(CodeInvalidRequest, fault.BadRequest, "initialize cannot be part of a batch. Send it alone.")
		}
		requests = append(requests, request)
	}
	return requests, true, nil
}

func splitBatch(body []byte) ([]jsontext.Value, *fault.Error) {
	if !jsontext.Value(body).IsValid(jsontext.AllowDuplicateNames(true)) {
		return nil, malformed(CodeParse, fault.BadJSON, "The batch is not valid JSON.")
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true))
	_, _ = decoder.ReadToken() // The body is a valid array, so nothing below fails.
	var elements []jsontext.Value
	for decoder.PeekKind() != ']' && len(elements) <= MaxBatch {
		element, _ := decoder.ReadValue()
		elements = append(elements, element.Clone())
	}
	if len(elements) == 0 || len(elements) > MaxBatch {
		return nil, malformed(CodeInvalidRequest, fault.BadRequest, "A batch holds 1 to %d messages.", MaxBatch)
	}
	return elements, nil
}

func tooDeep(body []byte) bool {
	if bytes.Count(body, []byte("{"))+bytes.Count(body, []byte("[")) <= MaxDepth {
		return false
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(body), jsontext.AllowDuplicateNames(true))
	for decoder.StackDepth() <= MaxDepth {
		if _, err := decoder.ReadToken(); err != nil {
			return false
		}
	}
	return true
}

// span is where a value stands in its input, so that a large one need not be copied.
type span struct{ start, end int64 }

func (s *span) UnmarshalJSONFrom(decoder *jsontext.Decoder) error {
	value, err := decoder.ReadValue()
	s.end = decoder.InputOffset()
	s.start = s.end - int64(len(value))
	return err
}

// in returns the value, or nil if there was none.
func (s span) in(input []byte) jsontext.Value {
	if s.end == 0 {
		return nil
	}
	return input[s.start:s.end:s.end]
}

type envelope struct {
	JSONRPC jsontext.Value `json:"jsonrpc"`
	ID      jsontext.Value `json:"id"`
	Method  string         `json:"method"`
	Params  span           `json:"params"`
	Result  span           `json:"result"`
	Error   span           `json:"error"`
}

type params struct {
	Name      string `json:"name"`
	URI       string `json:"uri"`
	Arguments span   `json:"arguments"`
	Version   string `json:"protocolVersion"`
	Cursor    string `json:"cursor"`
	Meta      meta   `json:"_meta"`

	Others jsontext.Value `json:",embed"`
}

type meta struct {
	Version      string         `json:"io.modelcontextprotocol/protocolVersion"`
	Capabilities jsontext.Value `json:"io.modelcontextprotocol/clientCapabilities"`
	Traceparent  string         `json:"traceparent"`
	Tracestate   string         `json:"tracestate"`
}

var exactKeys = json.RejectUnknownMembers(true)

func parseMessage(header http.Header, body []byte) (r Request) {
	var message envelope
	err := json.Unmarshal(body, &message, exactKeys)
	if validID(message.ID) {
		r.ID = message.ID
	}
	r.Method = message.Method
	switch {
	case err != nil:
		r.Err = envelopeError(err)
	case string(message.JSONRPC) != `"2.0"`:
		r.Err = malformed(CodeInvalidRequest, fault.BadRequest, `The message needs "jsonrpc": "2.0".`)
	case r.Method == "" && (message.Result.in(body) != nil || message.Error.in(body) != nil):
		r.ID = nil // A client's answer. The gateway asks nothing, so it is dropped.
	case r.Method == "":
		r.Err = malformed(CodeInvalidRequest, fault.BadRequest, `The message needs a "method".`)
	case r.ID != nil:
		r.Err = r.readParams(header, message.Params.in(body))
	case message.ID != nil:
		r.Err = malformed(CodeInvalidRequest, fault.BadRequest, `"id" must be an integer or a string of at most %d bytes.`, maxID)
	case !strings.HasPrefix(r.Method, "notifications/"):
		r.Err = malformed(CodeInvalidRequest, fault.BadRequest, `%.100q needs an "id". Nothing was done.`, r.Method)
	}
	return r
}

func validID(id jsontext.Value) bool {
	return len(id) <= maxID && (id.Kind() == '"' || id.Kind() == '0' && !bytes.ContainsAny(id, ".eE"))
}

func envelopeError(err error) *fault.Error {
	if syntax, ok := errors.AsType[*jsontext.SyntacticError](err); ok {
		if errors.Is(err, jsontext.ErrDuplicateName) {
			return malformed(CodeInvalidRequest, fault.DuplicateKey, "The JSON has a duplicate key, at %.100q. Send each key once.", syntax.JSONPointer)
		}
		return malformed(CodeParse, fault.BadJSON, "The body is not valid JSON: %.100v, at byte %d.", syntax.Err, syntax.ByteOffset)
	}
	if errors.Is(err, json.ErrUnknownName) {
		return malformed(CodeInvalidRequest, fault.BadRequest, "Unknown key %.100q. A message has jsonrpc, id, method and params, in lower case.", pointerOf(err).LastToken())
	}
	return malformed(CodeInvalidRequest, fault.BadRequest, "A message is a JSON object whose method is a string.")
}

func pointerOf(err error) jsontext.Pointer {
	if semantic, ok := errors.AsType[*json.SemanticError](err); ok {
		return semantic.JSONPointer
	}
	return ""
}

// checked spares a second look for duplicates, which the envelope's parse has ruled out at every depth.
var checked = jsontext.AllowDuplicateNames(true)

func (r *Request) readParams(header http.Header, raw jsontext.Value) *fault.Error {
	var p params
	if raw != nil {
		if err := json.Unmarshal(raw, &p, checked); err != nil {
			return malformed(CodeInvalidParams, fault.BadRequest, "params%.100s has the wrong type.", pointerOf(err))
		}
	}
	if err := checkCase(p.Others); err != nil {
		return err
	}
	r.Name, r.Version, r.Cursor = p.Name, p.Version, p.Cursor != ""
	r.Traceparent, r.Tracestate = p.Meta.Traceparent, p.Meta.Tracestate
	if arguments := p.Arguments.in(raw); arguments.Kind() != 'n' {
		r.Arguments = arguments
	}
	return r.checkRevision(header, &p)
}

// checkCase looks at the unknown members of params. A decoder that folds case, before or behind us, would read a key
// such as NAME in place of the one that was checked.
func checkCase(others jsontext.Value) *fault.Error {
	if len(others) == 0 {
		return nil
	}
	decoder := jsontext.NewDecoder(bytes.NewBuffer(others), checked)
	_, _ = decoder.ReadToken() // It is a valid object, so nothing below fails.
	for decoder.PeekKind() == '"' {
		token, _ := decoder.ReadToken()
		key := token.String()
		for _, exact := range []string{"name", "arguments", "_meta"} {
			if strings.EqualFold(key, exact) {
				return malformed(CodeInvalidParams, fault.BadRequest, "Unknown key %q in params. Keys are exact: write %q.", key, exact)
			}
		}
		_ = decoder.SkipValue()
	}
	return nil
}
