package fetch

import (
	"net/netip"
	"slices"
)

// globalIPv6 is the only part of IPv6 that IANA hands out for unicast. Loopback, link-local, unique
// local, multicast and the IPv4-compatible and local NAT64 forms all lie outside it.
var globalIPv6 = netip.MustParsePrefix("2000::/3")

// nat64 carries an IPv4 address in its last four bytes (RFC 6052). On an IPv6-only host, it is how
// every IPv4 server is reached, so it is judged by the address that it carries.
var nat64 = netip.MustParsePrefix("64:ff9b::/96")

// special holds IANA's special-purpose registries (RFC 6890), multicast and the reserved class E.
var special = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"),
	netip.MustParsePrefix("10.0.0.0/8"),
	netip.MustParsePrefix("100.64.0.0/10"),
	netip.MustParsePrefix("127.0.0.0/8"),
	netip.MustParsePrefix("168.63.129.16/32"), // Azure's host agent: public in form only.
	netip.MustParsePrefix("169.254.0.0/16"),
	netip.MustParsePrefix("172.16.0.0/12"),
	netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("192.0.2.0/24"),
	netip.MustParsePrefix("192.31.196.0/24"),
	netip.MustParsePrefix("192.52.193.0/24"),
	netip.MustParsePrefix("192.88.99.0/24"),
	netip.MustParsePrefix("192.168.0.0/16"),
	netip.MustParsePrefix("192.175.48.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"),
	netip.MustParsePrefix("198.51.100.0/24"),
	netip.MustParsePrefix("203.0.113.0/24"),
	netip.MustParsePrefix("224.0.0.0/3"),
	netip.MustParsePrefix("2001::/23"), // Includes Teredo.
	netip.MustParsePrefix("2001:db8::/32"),
	netip.MustParsePrefix("2002::/16"), // 6to4 tunnels to any IPv4 address.
	netip.MustParsePrefix("2620:4f:8000::/48"),
	netip.MustParsePrefix("3fff::/20"),
}

// reachable reports whether addr is public or lies in a range that the operator opened.
func reachable(addr netip.Addr, allow []netip.Prefix) bool {
	// A prefix never contains an address that has a zone or is in the mapped form.
	addr = addr.WithZone("").Unmap()
	if nat64.Contains(addr) {
		addr = netip.AddrFrom4([4]byte(addr.AsSlice()[12:]))
	}
	holds := func(p netip.Prefix) bool { return p.Contains(addr) }
	if slices.ContainsFunc(allow, holds) {
		return true
	}
	return (addr.Is4() || globalIPv6.Contains(addr)) && !slices.ContainsFunc(special, holds)
}
