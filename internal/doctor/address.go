package doctor

import (
	"context"
	"net/http"
	"net/netip"
	"slices"
	"time"

	"github.com/caddywpmcp/caddy-wpmcp/internal/gateway"
	"github.com/caddywpmcp/caddy-wpmcp/internal/keyring"
	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// Header carries a ticket to the gateway, and its sighting back. Both are sealed, so any node of the site can answer,
// and nobody else can ask.
const Header = "Wpmcp-Doctor"

// sighting is how a request looked to the gateway.
type sighting struct {
	Address      policy.Address
	TrustedProxy bool   // its peer is one of trusted_proxies
	Forwarded    string // a header by which a proxy names the client, if it had one
}

func newTicket(ctx context.Context, req *gateway.Request) (string, error) {
	return keyring.SealText(ctx, req.Keys, "doctor ticket "+req.URL, time.Now().Add(10*time.Minute))
}

var forwardingHeaders = []string{"X-Forwarded-For", "Forwarded", "X-Real-Ip", "Cf-Connecting-Ip"}

// Answer tells a request that has a ticket how it looked. trustedProxy says whether its peer is one.
func Answer(req *gateway.Request, w http.ResponseWriter, r *http.Request, trustedProxy bool) {
	expires, err := keyring.OpenText[time.Time](r.Context(), req.Keys, "doctor ticket "+req.URL, r.Header.Get(Header))
	if err != nil || time.Now().After(expires) {
		return
	}
	seen := sighting{Address: req.Address, TrustedProxy: trustedProxy}
	if at := slices.IndexFunc(forwardingHeaders, func(name string) bool { return r.Header.Get(name) != "" }); at >= 0 {
		seen.Forwarded = forwardingHeaders[at]
	}
	if sealed, err := keyring.SealText(r.Context(), req.Keys, "doctor sighting "+req.URL, seen); err == nil {
		w.Header().Set(Header, sealed)
	}
}

func openSighting(ctx context.Context, req *gateway.Request, got *answer) (sighting, bool) {
	seen, err := keyring.OpenText[sighting](ctx, req.Keys, "doctor sighting "+req.URL, got.header.Get(Header))
	return seen, err == nil
}

func (e *exam) checkAddress(ctx context.Context) Check {
	if !e.gateway {
		return e.after("endpoint")
	}
	seen, _ := openSighting(ctx, e.Site, e.probe)
	const fixTrust = "Name the proxy in the global options: `servers { trusted_proxies static %s; trusted_proxies_strict }`, an option to a line."
	peer, _ := netip.ParseAddrPort(seen.Address.Peer)
	direct := seen.Address.Peer == e.probe.from
	switch {
	case direct && seen.TrustedProxy:
		return warning("The request met no proxy, and came from %s, which is in trusted_proxies. Any program there, PHP included, can choose the address that Caddy sees.", peer.Addr()).
			fix("Keep only the proxies in trusted_proxies.")
	case direct:
		return ok("Caddy sees clients directly. This machine is %s.", e.describe(seen.Address))
	case !seen.TrustedProxy && !peer.IsValid():
		return broken("Requests arrive over a unix socket, so no client has an address, and all share one lockout.").
			fix("Set `trusted_proxies_unix` and `trusted_proxies_strict` under `servers`, and have the proxy send X-Forwarded-For.")
	case !seen.TrustedProxy && seen.Forwarded != "":
		return broken("A proxy sends %s, and is not in trusted_proxies. So every client is %s, and all share one lockout.", seen.Forwarded, e.describe(seen.Address)).
			fix(fixTrust, peer.Addr())
	case !seen.TrustedProxy && (peer.Addr().IsPrivate() || peer.Addr().IsLoopback()):
		return warning("The request arrived from %s, through NAT or a proxy that does not name the client. If all clients arrive so, they share that address.", e.describe(seen.Address)).
			fix("If it is a proxy, have it send X-Forwarded-For, or use the PROXY protocol. "+fixTrust, peer.Addr())
	case !seen.TrustedProxy:
		return ok("Caddy sees this machine as %s.", e.describe(seen.Address))
	case seen.Address.Unreliable != "":
		return broken("No client gets a trusted address, because %s.", seen.Address.Unreliable).
			fix("Have the proxy send X-Forwarded-For, or name its header in `client_ip_headers`, and set `trusted_proxies_strict`.")
	}
	return e.checkForgery(ctx, seen.Address)
}

// checkForgery sends the headers that a client would use to pose as another address.
func (e *exam) checkForgery(ctx context.Context, own policy.Address) Check {
	header := http.Header{}
	for _, name := range e.AddressHeaders {
		header.Set(name, stranger.String())
	}
	got, err := e.knock(ctx, header)
	if err != nil {
		return broken("The endpoint stopped answering: %v.", err).fix("Check the proxy in front of Caddy.")
	}
	switch seen, _ := openSighting(ctx, e.Site, got); {
	case seen.Address.IP == stranger:
		return broken("A client can choose its address: the proxy passed on a forged one, and Caddy took it. That defeats `trusted_ips` and lockouts.").
			fix("Have the proxy overwrite or append to every header in `client_ip_headers`, and set `trusted_proxies_strict`.")
	case seen.Address.Unreliable != "":
		return warning("A client behind a proxy of its own gets no trusted address, because %s.", seen.Address.Unreliable).fix("Set `trusted_proxies_strict` under `servers`.")
	}
	return ok("The proxy names the client, and a client cannot forge that. This machine is %s.", e.describe(own))
}

func (e *exam) describe(address policy.Address) string {
	if e.Site.Endpoint.Trusts(address, nil) {
		return address.String() + " (in trusted_ips)"
	}
	return address.String() + " (not in trusted_ips)"
}
