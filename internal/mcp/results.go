package mcp

import (
	"iter"
	"runtime/debug"
	"strconv"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
)

const modulePath = "github.com/caddywpmcp/caddy-wpmcp"

// release is set by the linker in a packaged build.
var release string

// Version is the gateway's own version.
func Version() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range append(info.Deps, &info.Main) {
			if module.Path == modulePath && module.Version != "" && module.Replace == nil {
				return module.Version
			}
		}
	}
	return "(devel)"
}

var serverInfo = `{"name":"caddy-wpmcp","title":"WordPress","version":` + strconv.Quote(Version()) + `}`

// Prompt is an operator's text, which a client offers to its user.
type Prompt struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	Text        string `json:"-"`
}

// Server is what the handshake says of the endpoint.
type Server struct {
	Instructions string
	Prompts      []Prompt
}

func (r *Reply) addServer(s *Server) {
	r.add(`"capabilities":{"tools":{}`)
	if len(s.Prompts) > 0 {
		r.add(`,"prompts":{}`)
	}
	r.add(`},"instructions":`)
	addString(r, s.Instructions)
}

// Answer answers every method but those for tools, which are the gateway's.
func (r *Reply) Answer(req *Request, s *Server) *fault.Error {
	switch {
	case req.Method == "initialize" && !req.Modern:
		r.result(req, func() {
			r.add(`"protocolVersion":"` + negotiate(req.Version) + `","serverInfo":` + serverInfo + ",")
			r.addServer(s)
		})
	case req.Method == "ping" && !req.Modern:
		r.result(req, func() {})
	case req.Method == "server/discover" && req.Modern:
		r.cacheable(req, func() {
			r.add(`"supportedVersions":`)
			addJSON(r, Versions)
			r.add(",")
			r.addServer(s)
		})
	case req.Method == "subscriptions/listen" && req.Modern:
		r.emptySubscription(req)
	case req.Method == "prompts/list" && len(s.Prompts) > 0:
		if req.Cursor {
			return req.unknownCursor()
		}
		r.cacheable(req, func() {
			r.add(`"prompts":`)
			addJSON(r, s.Prompts)
		})
	case req.Method == "prompts/get" && len(s.Prompts) > 0:
		return r.prompt(req, s.Prompts)
	default:
		return req.NoMethod()
	}
	return nil
}

func (r *Reply) prompt(req *Request, prompts []Prompt) *fault.Error {
	for _, prompt := range prompts {
		if prompt.Name == req.Name {
			r.result(req, func() {
				r.add(`"description":`)
				addString(r, prompt.Description)
				r.add(`,"messages":[{"role":"user","content":{"type":"text","text":`)
				addString(r, prompt.Text)
				r.add("}}]")
			})
			return nil
		}
	}
	return req.InvalidParams(fault.UnknownPrompt, "Unknown prompt: %.100q. prompts/list names them.", req.Name)
}

// emptySubscription acknowledges that nothing will be sent, and closes the stream cleanly.
func (r *Reply) emptySubscription(req *Request) {
	meta := `"_meta":{"io.modelcontextprotocol/subscriptionId":` + string(req.ID) + `}`
	r.stream = true
	r.add(`{"jsonrpc":"2.0","method":"notifications/subscriptions/acknowledged","params":{"notifications":{},` + meta + "}}\n\nevent: message\ndata: ")
	r.open(req.ID)
	r.add(`,"result":{"resultType":"complete",` + meta + "}}")
}

// Tools answers tools/list with prepared declarations. It is one page, since some clients read no other.
func (r *Reply) Tools(req *Request, declarations iter.Seq[jsontext.Value]) *fault.Error {
	if req.Cursor {
		return req.unknownCursor()
	}
	r.cacheable(req, func() {
		r.add(`"tools":[`)
		comma := ""
		for declaration := range declarations {
			r.body = append(append(r.body, comma...), declaration...)
			comma = ","
		}
		r.add("]")
	})
	return nil
}

// ToolResult answers tools/call with content blocks or, when there are none, with one block of text.
func (r *Reply) ToolResult(req *Request, text []byte, content jsontext.Value, isError bool) {
	r.result(req, func() {
		r.add(`"content":`)
		if content == nil {
			r.add(`[{"type":"text","text":`)
			addString(r, text)
			r.add("}]")
		} else {
			// A line break would end an event.
			r.body, _ = jsontext.AppendFormat(r.body, content)
		}
		if isError {
			r.add(`,"isError":true`)
		}
	})
}
