package sources

import (
	"bytes"
	"cmp"
	"context"
	"maps"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"
	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/mcp"
	"github.com/caddywpmcp/caddy-wpmcp/internal/schema"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

const (
	sessionHeader = "Mcp-Session-Id"
	maxSessions   = 1024
)

// peer is the gateway as an MCP client of one site's Server.
type peer struct {
	*Server
	sessions *lru.Cache[string, *session] // by credential: a server may keep state, which is not for other callers
	lastID   atomic.Int64
	mirrored sync.Map // by tool, the schemas that may ask for arguments to be repeated in headers
}

func newPeer(server *Server) *peer {
	sessions, _ := lru.New[string, *session](maxSessions) // It fails only for a size of 0.
	return &peer{Server: server, sessions: sessions}
}

type session struct {
	mu    sync.Mutex
	terms *terms
}

// terms are what a handshake settled. A stateless server gives no id.
type terms struct{ version, id string }

// call makes a request. It is sent again only when the server turned it away for its session, and so did not run it.
// changes marks the call of a tool that is not read-only.
func (p *peer) call(ctx context.Context, v asker, method string, params schema.Args, changes bool) (schema.Args, error) {
	wp := p.client(v.wp)
	s := new(session)
	if kept, found, _ := p.sessions.PeekOrAdd(v.caller, s); found {
		s = kept
		p.sessions.Get(v.caller)
	}
	var stale *terms
	for {
		t, err := p.shakeHands(ctx, wp, s, stale)
		if err != nil {
			return nil, err
		}
		result, resp, err := p.exchange(ctx, wp, t, method, params, changes)
		if err == nil || stale != nil || !lostSession(resp, t, method) {
			return result, err
		}
		stale = t
	}
}

func lostSession(resp *wordpress.Response, t *terms, method string) bool {
	switch {
	case resp == nil:
		return false
	case method == "tools/list":
		return true
	case t.id == "": // With no session to lose, the words are the tool's own, and it may have run.
		return false
	case resp.Status == http.StatusNotFound:
		return true
	case bytes.Contains(resp.Body, []byte(`Invalid or expired session"`)):
		return true // Some releases of the MCP Adapter say so with a 200.
	}
	return resp.Status == http.StatusBadRequest && bytes.Contains(bytes.ToLower(resp.Body), []byte("session"))
}

func (p *peer) client(wp wordpress.Client) wordpress.Client {
	if p.shared() {
		wp = wp.As("")
	}
	if !p.REST {
		wp.Transport = readdressed{wp.Transport, func(u *url.URL) { u.Path, u.RawQuery = strings.TrimSuffix(u.Path, "/")+p.Path, "" }}
	}
	return wp
}

// shakeHands returns the session's terms, and settles new ones if they are the stale ones.
func (p *peer) shakeHands(ctx context.Context, wp wordpress.Client, s *session, stale *terms) (*terms, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.terms != stale && s.terms != nil {
		return s.terms, nil
	}
	s.terms = nil
	modern, newest := mcp.Versions[0], mcp.Versions[1]
	result, resp, err := p.exchange(ctx, wp, &terms{}, "initialize", schema.Args{
		"protocolVersion": schema.Quote(newest), "capabilities": jsontext.Value("{}"), "clientInfo": clientInfo,
	}, false)
	t := &terms{version: modern}
	if err == nil {
		t = &terms{version: cmp.Or(optionalText(result["protocolVersion"]), newest), id: resp.Header.Get(sessionHeader)}
		_, err = wp.Do(ctx, p.request(t, schema.Args{}, "notifications/initialized", nil))
	} else if resp != nil {
		// A server that speaks only the newest revision has no handshake.
		if _, _, again := p.exchange(ctx, wp, t, "server/discover", schema.Args{}, false); again == nil {
			err = nil
		}
	}
	if err == nil {
		s.terms = t
	}
	return t, err
}

var clientInfo = schema.Args{"name": schema.Quote("caddy-wpmcp"), "version": schema.Quote(mcp.Version())}.JSON()

func (p *peer) request(t *terms, message schema.Args, method string, params schema.Args) wordpress.Request {
	header := http.Header{"Accept": {"application/json, text/event-stream"}}
	if t.version != "" {
		header.Set("Mcp-Protocol-Version", t.version)
	}
	if t.id != "" {
		header.Set(sessionHeader, t.id)
	}
	if t.version == mcp.Versions[0] && params != nil {
		const prefix = "io.modelcontextprotocol/"
		params = maps.Clone(params)
		params["_meta"] = schema.Args{
			prefix + "protocolVersion": schema.Quote(t.version), prefix + "clientCapabilities": jsontext.Value("{}"), prefix + "clientInfo": clientInfo,
		}.JSON()
		header.Set("Mcp-Method", method)
		if params.Has("name") {
			header.Set("Mcp-Name", headerValue(params.String("name")))
			if input, ok := p.mirrored.Load(params.String("name")); ok {
				declared, _ := input.(jsontext.Value)
				mirror(header, declared, params.Object("arguments"))
			}
		}
	}
	maps.Copy(header, p.Header)
	message["jsonrpc"], message["method"] = schema.Quote("2.0"), schema.Quote(method)
	if params != nil {
		message["params"] = params.JSON()
	}
	return wordpress.Request{Method: http.MethodPost, Route: p.Path, Header: header, Body: message.JSON(), Safe: true, Raw: true}
}

// exchange returns the response too, if there was one.
func (p *peer) exchange(ctx context.Context, wp wordpress.Client, t *terms, method string, params schema.Args, changes bool) (schema.Args, *wordpress.Response, error) {
	id := strconv.FormatInt(p.lastID.Add(1), 10)
	req := p.request(t, schema.Args{"id": jsontext.Value(id)}, method, params)
	req.Safe, req.Changes = !changes, changes
	resp, err := wp.Do(ctx, req)
	if err != nil {
		return nil, nil, err
	}
	p.hideCredential(resp)
	message := answerTo(id, resp)
	switch refusal := message.Object("error"); {
	case message["result"].Kind() == '{', message["result"].Kind() == '[':
		return message.Object("result"), resp, nil
	case refusal.Has("message"):
		err = fault.PluginServerError.Errorf("The plugin's MCP server refused (%s): %.2000s", refusal["code"], policy.Hidden.Text(optionalText(refusal["message"])))
	case message.Has("code") && message.Has("message") && message.String("code") != "internal_server_error":
		err = &wordpress.Error{Status: resp.Status, Code: message.String("code"), Message: wordpress.PlainText(optionalText(message["message"]))}
	default:
		err = fault.PluginServerError.Errorf("The plugin's MCP server gave no MCP answer (HTTP %d). The operator can check its path, and that it is running.", resp.Status)
	}
	return nil, resp, err
}

// hideCredential keeps a server that echoes or stores the operator's credential from handing it to an agent.
func (p *peer) hideCredential(resp *wordpress.Response) {
	const shortest = 12
	for _, values := range p.Header {
		if secret := values[0][strings.LastIndexByte(values[0], ' ')+1:]; len(secret) >= shortest {
			for _, spelled := range []string{secret, strings.ReplaceAll(secret, "/", `\/`), strings.ReplaceAll(secret, "/", `\\\/`)} {
				if bytes.Contains(resp.Body, []byte(spelled)) {
					resp.Body = bytes.ReplaceAll(resp.Body, []byte(spelled), []byte("[removed]"))
				}
			}
		}
	}
}

// answerTo finds a request's answer in JSON, or among the events of a stream. It returns nil if there is none.
func answerTo(id string, resp *wordpress.Response) schema.Args {
	read := func(body []byte) schema.Args {
		value, err := wordpress.Decode[jsontext.Value](&wordpress.Response{Body: body})
		if err != nil || value.Format(lenient) != nil { // Format mends invalid UTF-8.
			return nil
		}
		return schema.Members(value)
	}
	if !strings.Contains(resp.Header.Get("Content-Type"), "event-stream") {
		return read(resp.Body)
	}
	var data []byte
	for line := range bytes.Lines(append(resp.Body, "\n\n"...)) {
		line = bytes.TrimRight(line, "\r\n")
		if part, ok := bytes.CutPrefix(line, []byte("data:")); ok {
			data = append(append(data, part...), '\n')
		} else if len(line) == 0 && data != nil {
			if message := read(data); !message.Has("method") && (message.String("id") == id || message.Has("error")) {
				return message
			}
			data = nil
		}
	}
	return nil
}
