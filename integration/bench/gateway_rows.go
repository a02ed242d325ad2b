package main

import (
	"errors"
	"net/http"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/integration/rig"
	"github.com/caddywpmcp/caddy-wpmcp/internal/redistest"
)

const gatewayConnections = 16

// gatewayRows measure the gateway's own cost, against the fixed upstream.
var gatewayRows = []row{
	{"get_post", "reverse_proxy", 0.60, func(b *bench) pair { return b.againstProxy("", rig.Legacy, "read") }},
	{"get_post_modern", "reverse_proxy", 0.60, func(b *bench) pair { return b.againstProxy("", rig.Modern, "read") }},
	{"get_post_redis", "reverse_proxy", 0.50, func(b *bench) pair { return b.againstProxy(b.redis(), rig.Legacy, "read") }},
	// A caller whose edits become proposals costs a look in the store for one.
	{"drafter", "reverse_proxy", 0, func(b *bench) pair { return b.againstProxy("", rig.Legacy, "read,write") }},
	{"drafter_redis", "reverse_proxy", 0, func(b *bench) pair { return b.againstProxy(b.redis(), rig.Legacy, "read,write") }},
	{"tools_list", "respond, as many bytes", 0.92, toolsList},
	{"junk_token", "respond", 0.90, junkToken},
	{"page", "the block without the directive", 0.97, page},
	{"app_password", "get_post with a token", 0, appPassword},
	// An OAuth token may cost a tenth more.
	{"oauth", "get_post with a token", 0.91, oauthToken},
}

func (b *bench) gateway(app string) *rig.Node {
	return b.serve(rig.Config{App: app, Options: directive, Block: b.upstream.block()})
}

func (b *bench) token(node *rig.Node) http.Header {
	return bearer(node.Token(b.site.Editor, "--tiers", "read,write").Token)
}

// sample sends a request once, as the rig's own client.
func sample(node *rig.Node, request *http.Request, credential http.Header) rig.Response {
	return node.Client().Header("Authorization", credential["Authorization"]...).Do(request).Expect(http.StatusOK)
}

// getPost checks one answer in full, and has the load compare each of the others with it.
func (b *bench) getPost(node *rig.Node, credential http.Header, version string, connections int) workload {
	request := func() *http.Request {
		return node.Client().Speaking(version).CallRequest("get_post", rig.Args{"id": b.posts[0]})
	}
	first := sample(node, request(), credential)
	text, _ := first.ToolResult()
	rig.ParseJSON(b.t, text).Want(rig.Args{"id": b.posts[0], "title": title, "content": postContent("")})
	return repeat(node.Address(), connections, newTemplate(b.t, request(), credential), expectLike(first.Body))
}

// proxied asks a node for the very reply that the gateway gets from the upstream. The gateway must have asked first.
func (b *bench) proxied(node *rig.Node) workload {
	request := rig.NewRequest(b.t, http.MethodPost, b.site.URL+b.upstream.askedURI(), nil)
	return repeat(node.Address(), gatewayConnections, newTemplate(b.t, request, nil), expect(lastWords, 1))
}

func (b *bench) plainProxy() workload {
	return b.proxied(b.serve(rig.Config{Plain: true, Block: b.upstream.block()}))
}

func (b *bench) redis() string {
	return "secret a-secret-for-the-benchmark-alone\nstore redis " + redistest.Start(b.t).URL
}

func (b *bench) againstProxy(app, version, tiers string) pair {
	node := b.gateway(app)
	subject := b.getPost(node, bearer(node.Token(b.site.Editor, "--tiers", tiers).Token), version, gatewayConnections)
	return pair{subject: subject, baseline: b.plainProxy(), node: node}
}

// respond answers the same request with as many bytes. They hold no braces, in which Caddy would look for placeholders.
func (b *bench) respond(request template, length int) workload {
	body := strings.Repeat("x", length)
	node := b.serve(rig.Config{Plain: true, Block: "respond " + body})
	return repeat(node.Address(), gatewayConnections, request, expectLike(body))
}

func toolsList(b *bench) pair {
	node := b.gateway("")
	token := b.token(node)
	first := sample(node, node.Client().Request("tools/list", nil), token).Expect(http.StatusOK, `"get_post"`)
	request := newTemplate(b.t, node.Client().Request("tools/list", nil), token)
	subject := repeat(node.Address(), gatewayConnections, request, expectLike(first.Body))
	return pair{subject: subject, baseline: b.respond(request, len(first.Body)), node: node}
}

// junkToken sends a new token of the right shape each time. The first are refused, and the rest find their address locked out.
func junkToken(b *bench) pair {
	node := b.gateway("")
	genuine := node.Token(b.site.Editor).Token
	junk := "wpmcp_" + serialMark + genuine[len("wpmcp_"+serialMark):]
	first := node.Client().Bearer(junk).RPC("tools/list", nil).Expect(http.StatusUnauthorized)
	request := newTemplate(b.t, node.Client().Request("tools/list", nil), bearer(junk))
	subject := repeat(node.Address(), gatewayConnections, request, func(status int, _ []byte) error {
		if status != http.StatusUnauthorized && status != http.StatusTooManyRequests {
			return errors.New("it is no refusal")
		}
		return nil
	})
	return pair{subject: subject, baseline: b.respond(request, len(first.Body)), node: node}
}

func page(b *bench) pair {
	node := b.gateway("")
	b.getPost(node, b.token(node), rig.Legacy, gatewayConnections)
	return pair{subject: b.proxied(node), baseline: b.plainProxy(), node: node}
}

func (b *bench) againstToken(node *rig.Node, credential http.Header) pair {
	return pair{
		subject:  b.getPost(node, credential, rig.Legacy, gatewayConnections),
		baseline: b.getPost(node, b.token(node), rig.Legacy, gatewayConnections),
		node:     node,
	}
}

func appPassword(b *bench) pair { return b.againstToken(b.gateway(""), b.basic()) }

func oauthToken(b *bench) pair {
	node := b.gateway("")
	return b.againstToken(node, bearer(b.register(node).signIn().Str("access_token")))
}

func (b *bench) basic() http.Header {
	request := http.Request{Header: http.Header{}}
	request.SetBasicAuth(b.site.Editor.Login, b.site.Editor.AppPassword)
	return request.Header
}
