package caddymcp

import (
	"net/http"
	"net/netip"
	"slices"
	"strings"

	"github.com/caddyserver/caddy/v2/modules/caddyhttp"

	"github.com/caddywpmcp/caddy-wpmcp/policy"
)

// clientAddress is the address that Caddy found, unless the client could have chosen it.
func clientAddress(r *http.Request) policy.Address {
	found, _ := caddyhttp.GetVar(r.Context(), caddyhttp.ClientIPVarKey).(string)
	address := policy.Address{IP: parseAddress(found)}
	if behindProxy(r) {
		server, _ := r.Context().Value(caddyhttp.ServerCtxKey).(*caddyhttp.Server)
		address = forwardedAddress(address.IP, parseAddress(r.RemoteAddr), forwardedList(r.Header, server.ClientIPHeaders), server.TrustedProxiesStrict > 0)
	}
	address.Peer = r.RemoteAddr
	return address
}

func behindProxy(r *http.Request) bool {
	trusted, _ := caddyhttp.GetVar(r.Context(), caddyhttp.TrustedProxyVarKey).(bool)
	return trusted
}

// forwardedList splits the first of the headers that is there, which is the one that Caddy goes by.
func forwardedList(header http.Header, names []string) []string {
	for _, name := range names {
		if values := header.Values(name); len(values) > 0 {
			return strings.Split(strings.Join(values, ","), ",")
		}
	}
	return nil
}

// forwardedAddress judges Caddy's choice from a trusted proxy's list. A proxy appends, so only the list's end is its
// own word. Where the choice cannot be relied on, the last entry is what lockouts count by.
func forwardedAddress(chosen, proxy netip.Addr, list []string, strict bool) policy.Address {
	if len(list) == 0 {
		return policy.Address{IP: proxy, Unreliable: "the proxy in front of Caddy did not say who the client is"}
	}
	doubt := "the proxy's header lists several addresses, of which the client may have forged the first; the operator can set `trusted_proxies_strict`"
	if strict || len(list) == 1 {
		doubt = "the proxy's header holds no client address that Caddy can read"
		for _, entry := range slices.Backward(list) {
			ip := parseAddress(entry)
			if ip.IsValid() && ip == chosen {
				return policy.Address{IP: chosen}
			}
			if !ip.IsValid() || strings.Contains(entry, "[") {
				break // Caddy skips such an entry, and goes on to those that the client wrote.
			}
		}
	}
	last := parseAddress(list[len(list)-1])
	if !last.IsValid() {
		last = proxy
	}
	return policy.Address{IP: last, Unreliable: doubt}
}

// parseAddress reads an address with or without a port. It returns the zero value for anything else.
func parseAddress(text string) netip.Addr {
	text = strings.TrimSpace(text)
	ip, err := netip.ParseAddr(text)
	if err != nil {
		withPort, _ := netip.ParseAddrPort(text)
		ip = withPort.Addr()
	}
	return ip.WithZone("").Unmap()
}

// schemeOf is the scheme that the client used.
func schemeOf(r *http.Request) string {
	if r.TLS != nil || strings.EqualFold(r.Header.Get("X-Forwarded-Proto"), "https") && behindProxy(r) {
		return "https"
	}
	return "http"
}
