package gatewaytest

import (
	"bytes"
	"context"
	"maps"
	"net/http"
	"net/http/httptest"
	"testing/synctest"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/internal/admin"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wptest"
)

// Args is a JSON object.
type Args = map[string]any

// Agent is an MCP client. It is a value, so a copy can differ.
type Agent struct {
	Authorization string
	Connection    string // the id of its token's
	Header        http.Header

	g   *Gateway
	ip  string
	ctx context.Context //nolint:containedctx // It stands for the client's connection.
}

// Client is an agent that sends any Authorization header.
func (g *Gateway) Client(authorization string) Agent {
	return Agent{Authorization: authorization, g: g, ip: Office, ctx: g.t.Context()}
}

// Basic is an agent with the user's own application password.
func (g *Gateway) Basic(user wptest.User) Agent {
	return g.Client(wordpress.Basic(user.Login, user.AppPassword))
}

// Token is an agent with a new token for read and the tiers.
func (g *Gateway) Token(user wptest.User, tiers ...string) Agent {
	g.t.Helper()
	return g.TokenFor(user, admin.NewConnection{Tiers: append(tiers, "read")})
}

// TokenFor is an agent with a new token on any terms.
func (g *Gateway) TokenFor(user wptest.User, terms admin.NewConnection) Agent {
	g.t.Helper()
	terms.User, terms.Password, terms.Name = user.Login, user.AppPassword, "Agent"
	token, err := admin.CreateToken(g.t.Context(), g.Operator(), terms)
	g.Must(nil, err)
	agent := g.Client("Bearer " + token.Token)
	agent.Connection = token.ID
	return agent
}

// From is the agent at another address.
func (a Agent) From(ip string) Agent {
	a.ip = ip
	return a
}

// Leaving is the agent with a connection that hangUp breaks.
func (a Agent) Leaving() (_ Agent, hangUp func()) {
	a.ctx, hangUp = context.WithCancel(a.ctx)
	return a, hangUp
}

// Send sends any body to the endpoint.
func (a Agent) Send(method string, body []byte) Reply {
	r, w := httptest.NewRequestWithContext(a.ctx, method, Endpoint, bytes.NewReader(body)), httptest.NewRecorder()
	r.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	if a.Authorization != "" {
		r.Header.Set("Authorization", a.Authorization)
	}
	maps.Copy(r.Header, a.Header)
	a.g.Serve((*gateway.Request).ServeHTTP, a.ip, w, r)
	return readReply(a.g.t, w)
}

// RPC sends one request.
func (a Agent) RPC(method string, params Args) Reply {
	body, err := json.Marshal(Args{"jsonrpc": "2.0", "id": 1, "method": method, "params": params})
	if err != nil {
		panic(err) // Tests give only plain values.
	}
	return a.Send(http.MethodPost, body)
}

// Ping passes every check of a request, and calls no tool.
func (a Agent) Ping() Reply { return a.RPC("ping", nil) }

// Call calls a tool.
func (a Agent) Call(tool string, arguments Args) Reply {
	return a.RPC("tools/call", Args{"name": tool, "arguments": arguments})
}

// Start makes a call, and returns when that has ended or waits for something.
func (a Agent) Start(tool string, arguments Args) (wait func() Reply) {
	done := make(chan Reply, 1)
	go func() { done <- a.Call(tool, arguments) }()
	synctest.Wait()
	return func() Reply { return <-done }
}
