package caddymcp

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/netip"
	"net/url"
	"slices"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"github.com/caddyserver/caddy/v2/modules/caddytls"

	"github.com/caddywpmcp/caddy-wpmcp/internal/fault"
	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
)

// A hub hands its calls to a site's server, past the listener and the TLS handshake. This file makes up for both.

// atOwnAddress is locate for a hub. It prefers the block that a client of the site's URL reaches to one that only has
// that `url`, which may be a second way in for the staff.
func (a *App) atOwnAddress(ctx context.Context, siteURL string) (*gateway.Request, error) {
	want, err := url.Parse(siteURL)
	if err != nil {
		return nil, err
	}
	rank := func(b block) int {
		fit := b.fit(want.Host)
		if fit != fitsNot && slices.Contains(b.ports, portOf(want)) {
			fit += fitsByURL
		}
		return fit
	}
	blocks := a.candidates(want)
	slices.SortStableFunc(blocks, func(a, b block) int { return rank(b) - rank(a) })
	for _, b := range blocks {
		req, err := b.open(ctx, want)
		if err != nil && !fault.Is(err, fault.WrongHost) {
			return nil, err
		}
		if req != nil && req.Endpoint.Disabled {
			break
		}
		if req != nil && req.URL == siteURL {
			return req, nil
		}
	}
	return nil, siteUnavailable(siteURL)
}

// listensAlike reports whether whoever can connect to the hub's server can connect to the site's.
func listensAlike(hub, site *caddyhttp.Server) bool {
	theirs := interfacesOf(site)
	return slices.Contains(theirs, "") || !slices.ContainsFunc(interfacesOf(hub), func(own string) bool { return !slices.Contains(theirs, own) })
}

// interfacesOf gives the private address of each listener, "unix" for a Unix socket, and "" for any other.
func interfacesOf(server *caddyhttp.Server) (hosts []string) {
	for _, listen := range server.Listen {
		address, _ := caddy.ParseNetworkAddress(listen) // The server has accepted it.
		switch ip := parseAddress(address.Host); {
		case address.IsUnixNetwork():
			address.Host = "unix"
		case address.Host == "localhost":
			address.Host = "127.0.0.1"
		case address.IsFdNetwork(), ip.IsUnspecified(), ip.IsGlobalUnicast() && !ip.IsPrivate():
			address.Host = ""
		}
		hosts = append(hosts, address.Host)
	}
	return hosts
}

// localAddress is the address that a client came to, at the site's port.
func (route *siteRoute) localAddress(local any) netip.AddrPort {
	var came netip.AddrPort
	if address, ok := local.(interface{ AddrPort() netip.AddrPort }); ok {
		came = address.AddrPort()
	}
	return netip.AddrPortFrom(came.Addr().Unmap(), route.port)
}

func tlsPolicyOf(server *caddyhttp.Server) func(*tls.ClientHelloInfo) (*tls.Config, error) {
	if !slices.ContainsFunc(server.TLSConnPolicies, func(p *caddytls.ConnectionPolicy) bool { return p.ClientAuthentication != nil || p.Drop }) {
		return nil
	}
	return server.TLSConnPolicies.TLSConfig(caddy.Context{}).GetConfigForClient
}

// addressConn is a connection as the matchers of TLS policies use it.
type addressConn struct {
	net.Conn
	remote, local netip.AddrPort
}

func (c addressConn) RemoteAddr() net.Addr { return net.TCPAddrFromAddrPort(c.remote) }
func (c addressConn) LocalAddr() net.Addr  { return net.TCPAddrFromAddrPort(c.local) }

// acceptsClient reports whether the site's TLS policy takes a client who showed the hub these certificates, or none.
func (route *siteRoute) acceptsClient(shown *tls.ConnectionState, peer netip.Addr, local netip.AddrPort) bool {
	if route.tlsPolicy == nil {
		return true
	}
	config, err := route.tlsPolicy(&tls.ClientHelloInfo{ServerName: route.endpoint.Hostname(), Conn: addressConn{remote: netip.AddrPortFrom(peer, 0), local: local}})
	if err != nil {
		return false
	}
	if config.ClientAuth != tls.RequireAnyClientCert && config.ClientAuth != tls.RequireAndVerifyClientCert {
		return true
	}
	state := tls.ConnectionState{PeerCertificates: cmp.Or(shown, new(tls.ConnectionState)).PeerCertificates}
	if len(state.PeerCertificates) == 0 {
		return false
	}
	if config.ClientAuth == tls.RequireAndVerifyClientCert {
		options := x509.VerifyOptions{Roots: config.ClientCAs, Intermediates: x509.NewCertPool(), KeyUsages: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
		for _, certificate := range state.PeerCertificates[1:] {
			options.Intermediates.AddCert(certificate)
		}
		state.VerifiedChains, err = state.PeerCertificates[0].Verify(options)
	}
	return err == nil && (config.VerifyConnection == nil || config.VerifyConnection(state) == nil)
}
