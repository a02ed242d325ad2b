package caddymcp

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync/atomic"
	"time"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/site"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// siteRoute is where a client would send its requests for a site, or why there is no such place.
type siteRoute struct {
	server   *caddyhttp.Server
	endpoint *url.URL
	port     uint16
	// tlsPolicy picks the server's TLS policy. It is nil if none of them asks anything of a client.
	tlsPolicy func(*tls.ClientHelloInfo) (*tls.Config, error)
	last      atomic.Pointer[probed]

	err   error
	until time.Time // of err
}

// probed is what the site's block made of a caller.
type probed struct {
	arrival
	caller [3]netip.Addr // its own address, that of its proxy, and the one that it came to
	until  time.Time
}

// hubClient is what Caddy knows of the client of one request to a hub.
type hubClient struct {
	*Hub
	clientIP string // as the matcher client_ip has it, reliable or not
	local    any    // the value of http.LocalAddrContextKey
	tls      *tls.ConnectionState
}

// routeStands is how long the hub goes by a probe, or by a site that it did not find. A reload ends that at once.
const routeStands = time.Second

// arrival is what a directive makes of a request for its endpoint.
type arrival struct {
	handler       *Handler
	settings      siteSettings
	misconfigured error
}

func siteUnavailable(siteURL string) error {
	return fault.SiteUnavailable.Errorf("%s has no endpoint here for this caller. It is switched off, closed to this address, or no longer served. Ask the operator.", siteURL)
}

// routeTo finds a site once for each configuration.
func (h *Hub) routeTo(ctx context.Context, siteURL string) *siteRoute {
	known, _ := h.routes.Load(siteURL)
	if route, ok := known.(*siteRoute); ok && (route.err == nil || time.Now().Before(route.until)) {
		return route
	}
	req, err := h.app.atOwnAddress(ctx, siteURL)
	route := &siteRoute{err: err, until: time.Now().Add(routeStands)}
	if err == nil {
		directive, _ := req.Directive.(*Handler)
		route.server, route.endpoint = directive.server, &url.URL{Scheme: req.Home.Scheme, Host: req.Host, Path: req.EndpointPath()}
		route.tlsPolicy = tlsPolicyOf(route.server)
		if ports := newBlock(route.server, nil).ports; len(ports) > 0 {
			route.port = uint16(ports[0])
		}
		if !listensAlike(h.server, route.server) {
			route.err = fault.SiteUnavailable.Errorf("%s listens only on private addresses, and the hub on others. The operator can give both the same `bind`.", siteURL)
		}
	}
	if ctx.Err() == nil {
		h.routes.Store(siteURL, route)
	}
	return route
}

// probe hands the site's server an empty request from the caller's address. So the matchers, `map` and profiles of the
// site's block choose the directive and its settings, as they do for a call of the site's own.
func (route *siteRoute) probe(ctx context.Context, from policy.Address, local netip.AddrPort) *arrival {
	caller := [3]netip.Addr{from.IP, parseAddress(from.Peer), local.Addr()}
	if last := route.last.Load(); last != nil && last.caller == caller && time.Now().Before(last.until) {
		return &last.arrival
	}
	found := &probed{caller: caller, until: time.Now().Add(routeStands)}
	way := reentry{server: route.server, address: &from, local: net.TCPAddrFromAddrPort(local)}
	probe(ctx, way, http.MethodPost, route.endpoint, &subrequest{visitor: true, arrival: &found.arrival})
	if found.handler != nil {
		route.last.Store(found)
	}
	return &found.arrival
}

// openSite implements gateway.SiteOpener.
func (h hubClient) openSite(ctx context.Context, siteURL string, from policy.Address) (*gateway.Request, error) {
	route := h.routeTo(ctx, siteURL)
	if route.err != nil {
		return nil, route.err
	}
	// Another server need not trust the hub's proxy, and would then take the proxy's address for the caller's.
	if route.server != h.server && from.Unreliable != "" {
		from.Peer = netip.AddrPortFrom(stranger, 0).String()
	} else if route.server != h.server && from.IP.IsValid() {
		from.Peer = netip.AddrPortFrom(from.IP, 0).String()
	}
	seen, local := from, route.localAddress(h.local)
	if route.server == h.server {
		seen.IP = parseAddress(h.clientIP) // In doubt, from has the last of several proxies.
	}
	if !route.acceptsClient(h.tls, parseAddress(from.Peer), local) {
		return nil, fault.SiteUnavailable.Errorf("%s takes a TLS client certificate that this caller has not shown to the hub.", siteURL)
	}
	host, found := route.endpoint.Host, route.probe(ctx, seen, local)
	switch {
	case found.misconfigured != nil:
		h.app.log.Error("a placeholder gave a value that cannot be used", zap.String("host", host), zap.Error(found.misconfigured))
		return nil, gateway.ErrMisconfigured
	case found.handler == nil:
		return nil, siteUnavailable(siteURL)
	}
	req := found.handler.newSite(&found.settings, host, from, nil)
	err := found.handler.open(ctx, req, &found.settings, site.HostQuery{Scheme: route.endpoint.Scheme, Host: host, Guessed: true})
	if fault.Is(err, fault.WrongHost) || err == nil && req.URL != siteURL {
		return nil, siteUnavailable(siteURL)
	}
	return req, err
}

// reach notes that a subrequest has come to one of the gateway's own paths, where it ends.
func (s *subrequest) reach(r *http.Request, found arrival) {
	if s.refused = true; s.arrival != nil {
		*s.arrival = found
		caddyhttp.SetVar(r.Context(), caddyhttp.LogSkipVar, true)
	}
}
