package main

import (
	"cmp"
	"flag"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/go-json-experiment/json"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
)

var (
	peerURL       = flag.String("peer", "", "the http `URL` of another MCP server, with a tool that fetches /post from -upstream-port")
	peerHeader    = flag.String("peer-header", "", "a `header` for the peer, such as 'Authorization: Bearer …'")
	peerTool      = flag.String("peer-tool", "get_post", "the peer's `tool`")
	peerArguments = flag.String("peer-arguments", "{}", "its arguments, as `JSON`")
)

// peerRows measure another MCP server against the same baselines as the gateway.
func peerRows() []row {
	if *peerURL == "" {
		return nil
	}
	return []row{
		{"peer_call", "reverse_proxy", 0, func(b *bench) pair {
			p := b.connectPeer()
			var arguments rig.Args
			must(b.t, json.Unmarshal([]byte(*peerArguments), &arguments))
			_, answer := p.send(p.client.CallRequest(*peerTool, arguments))
			rig.Contains(b.t, answer, lastWords)
			// Some servers give the result twice, as text and as structured content.
			check := expect(lastWords, strings.Count(answer, lastWords))
			request := newTemplate(b.t, p.client.CallRequest(*peerTool, arguments), p.header)
			return pair{subject: repeat(p.address, gatewayConnections, request, check), baseline: b.plainProxy()}
		}},
		{"peer_list", "respond, as many bytes", 0, func(b *bench) pair {
			p := b.connectPeer()
			_, answer := p.send(p.client.Request("tools/list", nil))
			rig.Contains(b.t, answer, *peerTool)
			request := newTemplate(b.t, p.client.Request("tools/list", nil), p.header)
			subject := repeat(p.address, gatewayConnections, request, expect(*peerTool, strings.Count(answer, *peerTool)))
			return pair{subject: subject, baseline: b.respond(newTemplate(b.t, p.client.On(b.site.URL).Request("tools/list", nil), p.header), len(answer))}
		}},
	}
}

// peer is a session with another MCP server. Its client only builds requests.
type peer struct {
	t       rig.T
	address string
	client  rig.Client
	header  http.Header
}

func (b *bench) connectPeer() peer {
	endpoint, err := url.Parse(*peerURL)
	if err != nil || endpoint.Scheme != "http" {
		b.t.Fatalf("-peer is %q, but must be an http URL: the baselines do without TLS too", *peerURL)
	}
	// The upstream learns its fixed reply from the gateway's first read.
	node := b.gateway("")
	b.getPost(node, b.token(node), rig.Legacy, gatewayConnections)

	address := net.JoinHostPort(endpoint.Hostname(), cmp.Or(endpoint.Port(), "80"))
	p := peer{t: b.t, address: address, client: node.Client().At(*peerURL), header: http.Header{}}
	if name, value, ok := strings.Cut(*peerHeader, ":"); ok {
		p.header.Set(name, strings.TrimSpace(value))
	}
	header, _ := p.send(p.client.Request("initialize", rig.Args{
		"protocolVersion": rig.Legacy, "capabilities": rig.Args{}, "clientInfo": rig.Args{"name": "bench", "version": "1"},
	}))
	if session := header.Get("Mcp-Session-Id"); session != "" {
		p.header.Set("Mcp-Session-Id", session)
	}
	initialized := rig.NewRequest(b.t, http.MethodPost, *peerURL, rig.Args{"jsonrpc": "2.0", "method": "notifications/initialized"})
	initialized.Header.Set("Accept", "application/json, text/event-stream")
	p.send(initialized)
	return p
}

func (p peer) send(request *http.Request) (http.Header, string) {
	maps.Copy(request.Header, p.header)
	response, err := http.DefaultClient.Do(request)
	must(p.t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	must(p.t, err)
	if response.StatusCode >= http.StatusMultipleChoices {
		p.t.Fatalf("the peer answered %s: %.600s", response.Status, body)
	}
	return response.Header, string(body)
}
