package doctor

import (
	"context"
	"errors"
	"net/http"
	"net/netip"
	"strings"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/tools"
	"github.com/caddywpmcp/caddy-wpmcp/internal/wordpress"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// stranger is reserved by RFC 5737, so no rule admits it by name.
var stranger = netip.MustParseAddr("192.0.2.1")

const fixExempt = "Exempt the gateway's own requests from basic_auth, forward_auth and rules on addresses: add `not vars wordpress_mcp true` to the rule's matcher. " +
	"If it has none, define `@guarded not vars wordpress_mcp true` and write `basic_auth @guarded`."

// checkOtherAddresses hands the Caddy server requests from a stranger's address, since the doctor's own come from this machine.
func (e *exam) checkOtherAddresses(ctx context.Context) Check {
	if !e.gateway || e.index == nil {
		return e.after("rest_root", "endpoint")
	}
	address := policy.Address{IP: stranger, Peer: netip.AddrPortFrom(stranger, 0).String()}
	seen, _ := openSighting(ctx, e.Site, e.probe)
	if seen.TrustedProxy {
		address.Peer = seen.Address.Peer // A rule may admit only the proxy.
	}
	var wp wordpress.Client
	wp, e.visitor = e.From(address)
	// Where a proxy changes the host, no visitor's request finds the endpoint.
	if _, own := e.From(seen.Address); !e.findsEndpoint(ctx, e.visitor) && e.findsEndpoint(ctx, own) {
		return warning("A rule before wordpress_mcp keeps the endpoint from other addresses, such as %s. Hosted clients, such as Claude and ChatGPT, cannot connect.", stranger).
			fix("If they should, put wordpress_mcp before the rule. %s", fixExempt)
	}
	if _, err := wp.Index(ctx); err != nil && (!e.hidden || !wordpress.Hidden(err)) {
		check := broken("The gateway reaches WordPress from this machine, and not for an agent at another address, such as %s: %v", stranger, err)
		if !fault.Is(err, fault.NotJSON, fault.Unreachable, fault.Redirected) || e.Upstream {
			return check.fix("The gateway passes each agent's address on. Let the REST API answer every address, in WordPress's web server and its security plugin.")
		}
		return check.fix(fixExempt)
	}
	return ok("An agent at another address reaches the endpoint and WordPress too. A firewall in front of Caddy was not tried.")
}

func (e *exam) findsEndpoint(ctx context.Context, visitor http.RoundTripper) bool {
	_, err := e.get(ctx, visitor, e.Site.EndpointURL())
	return errors.Is(err, tools.ErrOwnPath)
}

const fixCloudflare = "In Cloudflare's security settings, turn off Bot Fight Mode, which no rule can skip, and Block AI bots, which refuses Claude once it has signed in. " +
	"Have a WAF rule skip all else for the endpoint, the paths under it and /.well-known/."

// cloudflare reports whether the answer came through Cloudflare.
func (a *answer) cloudflare() bool {
	return a.header.Get("Cf-Ray") != "" || strings.EqualFold(a.header.Get("Server"), "cloudflare")
}

// blame gives the fix for an answer that something in front of Caddy gave in the gateway's place.
func (a *answer) blame(otherwise string) string {
	if a != nil && a.cloudflare() && (a.status == http.StatusForbidden || a.header.Get("Cf-Mitigated") != "") {
		return fixCloudflare
	}
	return otherwise
}

// agentNames are what clients send as User-Agent, and lists of bots hold.
var agentNames = []string{"Claude-User", "openai-mcp/1.0.0", "python-httpx/0.28.1", "node"}

func (e *exam) checkBotRules(ctx context.Context) Check {
	if !e.gateway {
		return e.after("endpoint")
	}
	for _, name := range agentNames {
		if got, err := e.reachGateway(ctx, request{url: e.Site.EndpointURL(), body: ping, header: http.Header{"User-Agent": {name}}}); err != nil {
			return broken("A client that calls itself %s gets %v.", name, err).
				fix("%s", got.blame("Exempt the endpoint, the paths under it and /.well-known/ from the rules on bots and user agents in front of Caddy."))
		}
	}
	if e.probe.cloudflare() {
		return unchecked("The site is behind Cloudflare, which lets this machine through. It also judges bots by their address, which cannot be tried from here.").
			fix("If a hosted client cannot connect: %s", fixCloudflare)
	}
	return ok("The endpoint answers the user agents of well-known clients.")
}
